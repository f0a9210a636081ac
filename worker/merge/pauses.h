// How unevenly a rank's work is spread over its recording. This says how much it can matter where
// a window begins and ends (gateway/compare/work_rate.h).
#pragma once

#include "proto/messages.h"
#include "proto/summary.pb.h"
#include "worker/merge/rank.h"

namespace purlin {

// Sets each kernel's longest absence and the rank's longest gap, in the summary of that one rank.
// As in the timeline, the time between files that do not overlap is left out.
void AddPauses(const Rank& rank, pb::Summary& summary);

}  // namespace purlin
