// An analysis in the schema of rocprof-compute's own database, version 1.4.0, so that queries
// written for that one keep working.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "report/database.h"

namespace purlin {

// Each is the view compute_NAME_view.
inline constexpr std::array<std::string_view, 3> kComputeViews = {"kernel", "kernel_metric",
                                                                  "workload_metric"};

struct WorkloadName {
  std::string name;
  std::string sub_name;
};

// `report` is that of `analyze --per-kernel`, and `workloads` names its sources.
absl::Status WriteComputeDatabase(const Report& report, const std::vector<WorkloadName>& workloads,
                                  std::string_view version, OutputDatabase& database);

}  // namespace purlin
