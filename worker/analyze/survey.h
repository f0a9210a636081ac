// The first scan of `analyze`: all that is needed before a kernel can be picked or a metric chosen.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/analyze/operator_tree.h"
#include "worker/analyze/pc_samples.h"
#include "worker/analyze/top_kernels.h"
#include "worker/metrics/metric_run.h"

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
