// The first scan of `analyze`: all that is needed before a kernel can be picked or a metric chosen.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/kernels/operator_tree.h"
#include "analysis/kernels/pc_samples.h"
#include "analysis/kernels/top_kernels.h"
#include "analysis/metrics/metric_run.h"

namespace purlin {

struct Survey {
  KeepsLaunch keeps;  // --dispatch and --gpu-id; never null
  TopKernels top;     // never empty
  std::vector<GpuGroup> groups;
  OperatorTree operators;
  PcSamples samples;

  std::vector<std::string> KernelNames() const;
};

// The survey points into `workload`. It is an error if a filter names what is not there.
absl::StatusOr<Survey> SurveyWorkload(const Workload& workload, const Flags& flags,
                                      const std::optional<OperatorChoice>& operators,
                                      bool wants_samples, Diagnostics& diagnostics);

}  // namespace purlin
