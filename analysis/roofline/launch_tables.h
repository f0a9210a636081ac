// The streamed tables with a row per launch. Each keeps its own copy of what it reads.
#pragma once

#include "analysis/roofline/measure.h"
#include "report/report.h"

namespace purlin {

// `roofline_dispatches`: the launches that have all counters, as in STEM_EXTRACTED.csv.
void AddDispatchRooflines(Workload workload, RooflinePlan plan, const RooflineResult& result,
                          Report& report);

// `counters`: every pass side by side, as in the counters.csv of Roofline Extractor's converter.
void AddMergedCounters(Workload workload, const RooflineSurvey& survey, Report& report);

}  // namespace purlin
