// One rank reduced to its summary.
#pragma once

#include <optional>

#include "analysis/waits/rank_calls.h"
#include "proto/summary.pb.h"

namespace purlin {

// Also fills `calls`, which are matched with the other ranks' and then dropped. If it needs the
// rank's `activity`, it leaves that for the caller.
absl::StatusOr<pb::Summary> FoldRank(const JobShards& job, const Rank& rank,
                                     std::optional<Activity>& activity, RecordedCalls& calls);

}  // namespace purlin
