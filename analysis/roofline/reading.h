// The guided reading: for each kernel, in words, what limits it, how far it is from that limit,
// how much time is at stake and what to try.
#pragma once

#include "analysis/roofline/measure.h"
#include "report/report.h"

namespace purlin {

// The table `roofline_reading`, row for row beside `roofline`.
Table& AddReading(const RooflineResult& result, const RooflinePlan& plan, Report& report);

}  // namespace purlin
