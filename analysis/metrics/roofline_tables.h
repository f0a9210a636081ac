// Block 4 for each kernel or dispatch, and the lines and points of its drawing.
#pragma once

#include "analysis/metrics/metric_run.h"

namespace purlin {

// The block that has the roofline's tables, or null.
const MetricBlock* FindRooflineBlock(const MetricCatalogue& catalogue);

void WantRoofline(MetricRun& run);

// Adds `roofline_kernels`, `roofline_points` and `roofline_plot`, as --sort, --mem-level and
// --roofline-data-type ask.
absl::Status AddRoofline(MetricRun& run, Report& report);

}  // namespace purlin
