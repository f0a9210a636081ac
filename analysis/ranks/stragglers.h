// Finds the ranks that hold a job up, and the cause for each.
//
//   for (const RankVerdict& rank : JudgeRanks(summary)) {
//     if (rank.straggles()) Use(rank.row->rank(), rank.cause(), rank.slowdown_percent);
//   }  // rank 5, kSlowerHardware, 30
//
// Ranks that spend their time in the same kernels are peers. A rank's speed is the time that its
// launch shapes take, over the peers' median for the same shapes. Its work is what those launches
// would take at the median speed. Idle time and communication are compared likewise. Only durations
// are used, so the nodes' clocks need not agree. The matched collectives (waiting.h) then say
// whether the others do wait for the rank.
#pragma once

#include <array>
#include <vector>

#include "base/numbers.h"
#include "proto/messages.h"
#include "proto/summary.pb.h"

namespace purlin {

// These index the arrays below.
enum StragglerCause {
  kSlowerHardware,
  kMoreWork,
  kHostGaps,
  kNetwork,
  kLateArrival,
  kStragglerCauses
};

struct RankVerdict {
  const pb::RankRow* row = nullptr;
  int group = 0;  // of ranks that do the same kind of work
  int peers = 0;  // the others in it; with none, only a late arrival can be judged
  // Beyond the peers' median: of their computing time for the first two causes, and of their
  // elapsed time for the others. A late rank's is how much less it waits than they do.
  std::array<double, kStragglerCauses> excess_percent = {kNullDouble, kNullDouble, kNullDouble,
                                                         kNullDouble, kNullDouble};
  std::array<bool, kStragglerCauses> stands_out{};
  double slowdown_percent = kNullDouble;
  double lost_share = 0;  // of its elapsed time

  bool straggles() const { return stands_out != decltype(stands_out){}; }
  // The largest of those that stand out.
  StragglerCause cause() const;
};

// In order of rank. It points into the summary.
std::vector<RankVerdict> JudgeRanks(const pb::Summary& summary);

// The share of the job's time that it would save with no straggler, if its ranks keep in step.
double StragglerLoss(const std::vector<RankVerdict>& ranks);

}  // namespace purlin
