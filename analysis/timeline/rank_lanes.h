// One rank's recording as lanes: its summary, then its streams, then its threads.
//
//   summary    |gemm.....|reduce|gelu|
//   stream 0   |gemm.....|      |gelu|
//   stream 4         |allreduce...|
//   thread 7   |aten::linear.....|        What overlaps goes to the first lane below that is free,
//                |hipLaunchKernel|        so nested spans stand below one another.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "analysis/collectives/rank_collectives.h"
#include "analysis/operators/activity.h"

namespace purlin {

struct RankLanes {
  // The same rank always gives the same bytes. One that is longer than lanes::kMaxTime has only an
  // empty summary.
  static RankLanes Of(const Rank& rank, const Activity& activity,
                      std::span<const RankCollectives> collectives);

  std::string bytes;   // as in lane_layout.h, with times from `origin`
  int64_t origin = 0;  // on the rank's clock
  int64_t length_ns = 0;
  int64_t slices = 0;
  bool too_long = false;
  std::vector<int32_t> slice_of_event;
};

}  // namespace purlin
