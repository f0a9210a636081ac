// `dispatch_points`: one short streamed row for each launch that has a roofline, to draw from.
#pragma once

#include "analysis/roofline/plan.h"

namespace purlin {

void AddDispatchPoints(Workload workload, RooflinePlan plan, Report& report);

}  // namespace purlin
