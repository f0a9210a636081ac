// The tables of `timeline`. docs/timeline.md describes them.
#pragma once

#include <span>
#include <string>

#include "analysis/timeline/timeline.h"
#include "report/report.h"

namespace purlin {

// `workload` is the one that the timeline was opened on.
void AddTimelineOverview(const Workload& workload, int64_t length_ns,
                         const TimelineOverview& overview, Report& report);
void AddTimelineLanes(std::span<const TimelineLane> lanes, Report& report);
void AddTimelineView(std::span<const TimelineRow> rows, int level, const TimelineView& view,
                     Report& report);
void AddSliceDetails(const SliceDetails& details, Report& report);

// All that an HTML file needs to draw the timeline (whole_timeline.h), as hidden tables.
absl::Status AddWholeTimeline(const Workload& workload, Timeline& timeline, Report& report);

}  // namespace purlin
