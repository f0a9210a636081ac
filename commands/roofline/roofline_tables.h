// The tables of `purlin roofline`, and its sentences.
#pragma once

#include <string>

#include "analysis/roofline/roofline.h"
#include "report/report.h"

namespace purlin {

// `roofline_summary`, `roofline`, `roofline_reading` and `roofline_ceilings`.
void AddRooflineKernelTables(const RooflineResult& result, const RooflineOptions& options,
                             Report& report);

// `roofline_reading`, row for row beside `roofline`: for each kernel, in words, what limits it, how
// far it is from that limit, how much time is at stake and what to try.
Table& AddGuidedReading(const RooflineResult& result, Report& report);
std::string AdviceText(const Advice& advice, const KernelRoofline& kernel);

// `dispatch_points`, `roofline_dispatches` and `counters`, for those of the result's streams that
// are there.
void AddRooflineDispatchTables(const RooflineResult& result, const Workload& workload,
                               Report& report);

}  // namespace purlin
