// --explain: what a metric means, its formulas, and the counters and figures that went into them.
#pragma once

#include "analysis/metrics/metric_run.h"

namespace purlin {

// Adds `explain`, `explain_counters` and, with several ranks, `explain_ranks` for each metric of
// the chosen catalogue, whose values the run must hold.
absl::Status AddExplanations(MetricRun& run, Report& report);

}  // namespace purlin
