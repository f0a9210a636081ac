// What WaitMeter needs of one rank: its communication, with each call's exposed time and period.
//
// A call's exposed time runs from the end of the GPU's last computing to the call's own end. An
// earlier gap does not count, since the kernel that ended that gap was waiting for its host, and
// not for this call. Where exposed times overlap, they belong to the call that ends first.
//
// Periods are the steady steps, or without steps, up to eight equal shares of the calls. Profilers
// start at different moments, so the ranks that start first wait at the recording's start. The
// first of three or more steps, or without steps the first of many calls, is thus in no period.
#pragma once

#include <vector>

#include "analysis/collectives/rank_collectives.h"
#include "analysis/operators/steps.h"
#include "analysis/waits/stages.h"
#include "proto/summary.pb.h"

namespace purlin {

// All of the calls, whatever the number of the job's ranks.
struct RecordedCalls {
  // `elapsed_ns` is the length of the rank's recording.
  static RecordedCalls Of(const JobShards& job, const Rank& rank, const Activity& activity,
                          const RankSteps& steps, int64_t elapsed_ns);

  // Those that communicated. A call's period is its position in `judged_step_ns`, or -1.
  std::vector<RankCollectives> gpus;
  std::vector<int64_t> judged_step_ns;
  int64_t elapsed_ns = 0;
  Exchanges exchanges;
};

struct RankCalls {
  struct Gpu {
    RankCollectives collectives;
    pb::RankWaits waits;  // with only the periods and judged_ns set
  };

  // The more ranks a job has, the fewer calls each of them keeps.
  static RankCalls Of(RecordedCalls recorded, size_t ranks_of_job);

  std::vector<Gpu> gpus;  // those that communicated
  Exchanges exchanges;
};

}  // namespace purlin
