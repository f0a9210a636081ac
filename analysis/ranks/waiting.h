// What waiting in collectives costs a job, and whom the ranks wait for.
//
//   const JobWaiting waiting = JobWaiting::Of(summary);
//   // percent = 20, lateness = kMovesByPeriod, occasional_ranks = {1, 3, 4, 6}
//
// It works from each rank's pb::RankWaits, which analysis/waits/wait_meter.h explains. Those cut a
// recording into periods, which are its steps if it marks them, and count the periods in which the
// rank was late. A rank that is late in nearly all of them has a fault of its own. Lateness that
// falls on another rank each time costs as much, but replacing a host would not help.
#pragma once

#include <cstdint>
#include <vector>

#include "base/numbers.h"
#include "proto/messages.h"
#include "proto/summary.pb.h"

namespace purlin {

double PercentOfJudgedTime(int64_t nanoseconds, const pb::RankWaits& waits);

// Whether it is this rank that is late nearly whenever its collectives are held up.
bool IsSteadilyLate(const pb::RankWaits& waits);

// Whether the rank's excess over its peers comes from being late now and then, as when a pause or a
// large batch happened to fall on it. That says nothing about the rank.
bool IsLateByChance(const pb::RankWaits& waits, double excess_percent);

struct JobWaiting {
  enum class Lateness {
    kOnePeriod,          // too short to tell whether it repeats
    kSteady,             // the same ranks, nearly every time
    kMovesByCollective,  // no rank is late over a whole period
    kNowAndThen,         // mostly one rank, but only in some periods
    kMovesByPeriod,
  };

  // It points into the summary.
  static JobWaiting Of(const pb::Summary& summary);

  // The rank that the others wait for most. Null if no collectives were matched, and then nothing
  // below is set.
  const pb::RankRow* latest = nullptr;
  // How much of the median rank's time its collectives are held up by late ranks, with nothing to
  // compute meanwhile.
  double percent = kNullDouble;
  bool matters = false;  // the job waits too much to be called balanced
  // Added over ranks, with the waits that cost nothing.
  double collective_ns = 0;
  double wait_ns = 0;
  bool has_long_waits = false;  // wait_ns is large enough to look like a fault
  bool truncated = false;       // only the latest collectives of some rank were matched

  Lateness lateness = Lateness::kOnePeriod;
  std::vector<int64_t> steady_ranks;
  std::vector<int64_t> occasional_ranks;
  int max_late_periods = 0;  // among the occasional ranks
};

}  // namespace purlin
