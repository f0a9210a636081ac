// The table `duration_histogram`: how long the chosen launches take.
#pragma once

#include "worker/analyze/top_kernels.h"
#include "worker/metrics/metric_run.h"

namespace purlin {

absl::Status AddDurationHistogram(const Workload& workload, const TopKernels& top,
                                  const LaunchChoice& choice, Report& report);

}  // namespace purlin
