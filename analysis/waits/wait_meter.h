// Measures how long each rank waits for the others, and reduces that to one small record a rank.
//
//   WaitMeter meter;
//   for (const RankCalls& rank : ranks) RETURN_IF_ERROR(meter.Add(rank));
//   RETURN_IF_ERROR(std::move(meter).Finish(summary));
//
// A rank's wait in a collective is its duration beyond the shortest (collectives/matcher.h). That
// holds only if the collective ends everywhere at once. So the amount by which a rank's end departs
// from the others', given its usual clock offset, is taken off its wait. This leaves out ranks that
// are slow to finish, broadcasts whose root runs ahead, and kernels that were wrongly matched.
//
// A wait costs nothing while the GPU computes beside it. It becomes an exposed wait when the rank
// is exposed for longer than the least exposed member, in that collective or in a later one that
// was queued behind it.
//
// A rank is late in a period if the others have an exposed wait in its collectives, and it has
// little itself. A rank that is last only because it waited for another group is therefore not
// late.
#pragma once

#include <map>
#include <vector>

#include "analysis/collectives/matcher.h"
#include "analysis/waits/rank_calls.h"
#include "proto/summary.pb.h"

namespace purlin {

class WaitMeter {
 public:
  // The ranks of one job, in order.
  absl::Status Add(const RankCalls& rank);
  // Sets `waits` and `stage` in the rows of the ranks that were added. For a rank that drives
  // several GPUs, the record is that of the GPU that is late for longest.
  absl::Status Finish(pb::Summary& summary) &&;

 private:
  CollectiveMatcher matcher_;
  std::vector<pb::RankWaits> waits_;    // for each of the matcher's members
  std::map<int, Exchanges> exchanges_;  // by rank
};

}  // namespace purlin
