// The table `duration_histogram`: how long the chosen launches take.
#pragma once

#include "analysis/kernels/top_kernels.h"
#include "analysis/metrics/metric_run.h"

namespace purlin {

absl::Status AddDurationHistogram(const Workload& workload, const TopKernels& top,
                                  const LaunchChoice& choice, Report& report);

}  // namespace purlin
