// A few lines that name the bottleneck, give the evidence and say what to look at next.
//
// Each kernel is judged alone (kernel_verdict.h), and the job's verdict says how its time divides
// among theirs. Metrics over all kernels would not do: of two kernels that each saturate another
// unit, neither unit looks busy on average.
#pragma once

#include "analysis/metrics/metric_run.h"

namespace purlin {

void WantVerdict(MetricRun& run);

// Adds the table `verdict`, unless no unit's utilisation was measured.
void AddVerdict(const MetricRun& run, Report& report);

}  // namespace purlin
