// Ranks that hold a job up. Each is set against the ranks that run the same kernels, by durations
// alone, so the nodes' clocks play no part. Matched collectives (waiting.h) then say whether the
// others do wait for it.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "base/numbers.h"
#include "proto/messages.h"
#include "proto/summary.pb.h"

namespace purlin {

enum Cause { kSlowerHardware, kMoreWork, kHostGaps, kNetwork, kLateArrival, kCauses };
inline constexpr std::array<std::string_view, kCauses> kCauseNames = {
    "slower hardware", "more work", "host gaps", "network", "late arrival"};

struct RankStanding {
  const pb::RankRow* row = nullptr;
  int group = 0;  // of ranks that do the same kind of work
  int peers = 0;  // the others in it; with none, only a late arrival can be judged
  // Percent beyond the peers' median: of their computing time for the first two causes, and of
  // their elapsed time for the others. A late rank's is how much less it waits than they do.
  std::array<double, kCauses> excess = {kNullDouble, kNullDouble, kNullDouble, kNullDouble,
                                        kNullDouble};
  std::array<bool, kCauses> stands_out{};
  double slowdown = kNullDouble;
  double lost_share = 0;  // of its elapsed time

  bool straggles() const { return stands_out != std::array<bool, kCauses>{}; }
  Cause cause() const;
};

// In order of rank. It points into the summary.
std::vector<RankStanding> JudgeRanks(const pb::Summary& summary);

// The share of the job's time that it would save with no straggler, if its ranks keep in step.
double StragglerLoss(const std::vector<RankStanding>& ranks);

}  // namespace purlin
