// A few lines that name the bottleneck, give the evidence and say what to look at next.
#pragma once

#include "worker/metrics/metric_run.h"

namespace purlin {

void WantVerdict(MetricRun& run);

// Adds the table `verdict`, unless no unit's utilisation was measured.
void AddVerdict(const MetricRun& run, Report& report);

}  // namespace purlin
