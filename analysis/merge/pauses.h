// How unevenly a rank's work is spread over its recording. This says how much it can matter where
// a window begins and ends (analysis/compare/work_rate.h).
#pragma once

#include "analysis/merge/rank.h"
#include "proto/messages.h"
#include "proto/summary.pb.h"

namespace purlin {

// Sets each kernel's longest absence and the rank's longest gap, in the summary of that one rank.
// As in the timeline, the time between files that do not overlap is left out.
void AddPauses(const Rank& rank, pb::Summary& summary);

}  // namespace purlin
