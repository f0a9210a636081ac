// What waiting in collectives costs a job, and whom the ranks wait for:
//
//   Waiting  Waiting for late ranks takes 20% of the job's time. Of 3.1 s in collectives, 2.8 s are
//            waiting.
//   Moving   The lateness moves from rank to rank: ranks 1, 3-4, 6 were each late in at most 2 of
//            5 steps. ...
//
// analysis/waits/wait_meter.h says how the waits are measured.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/numbers.h"
#include "proto/messages.h"
#include "proto/summary.pb.h"
#include "report/report.h"

namespace purlin {

double PercentOfJudgedTime(int64_t nanoseconds, const pb::RankWaits& waits);

// Whether it is this rank that is late nearly whenever its collectives are held up.
bool IsSteadilyLate(const pb::RankWaits& waits);

// Whether the rank's excess over its peers comes from being late now and then, as when a pause or a
// large batch happened to fall on it. That says nothing about the rank.
bool IsLateByChance(const pb::RankWaits& waits, double excess_percent);

struct JobWaiting {
  static JobWaiting Of(const pb::Summary& summary);

  // Whether a job that waits this much can no longer be called balanced.
  bool matters() const;

  // How much of the median rank's time its collectives are held up by late ranks, with nothing to
  // compute meanwhile. NaN if no collectives were matched.
  double percent = kNullDouble;
  // Added over ranks, and hidden waits included.
  double collective_ns = 0;
  double wait_ns = 0;
};

// `prefix` names the job, and `hours` is the cost in words; either may be empty.
void AddWaitingFindings(const pb::Summary& summary, const JobWaiting& waiting,
                        const std::string& prefix, const std::string& hours, Table& findings);

// "rank 3", "ranks 0-2, 7", or "ranks 1, 3, 5 and 40 more", for sorted ranks.
std::string NameRanks(std::span<const int64_t> ranks);

}  // namespace purlin
