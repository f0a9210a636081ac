// Reads counters for a batch of a rank's launches, one column at a time.
//
//   for (const std::vector<uint32_t>& batch : LaunchBatches(rank)) {
//     const CounterBlock block(rank, batch);
//     RETURN_IF_ERROR(block.Read(*rank.counters.Find("SQ_WAVES"), waves));
//   }
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "analysis/merge/rank.h"

namespace purlin {

// The indexes of the launches that `keep` accepts, cut at every multiple of kRowsPerGroup. Batches
// are never empty, and usually lie within one stored row group.
std::vector<std::vector<uint32_t>> LaunchBatches(
    const Rank& rank, const std::function<bool(const Launch&)>& keep = nullptr);

// Must not outlive the rank. Const, and safe to read from many threads.
class CounterBlock {
 public:
  CounterBlock(const Rank& rank, std::span<const uint32_t> launches);

  size_t size() const { return size_; }

  // Fills the first size() values of `out`, with NaN where a launch lacks the counter.
  absl::Status Read(uint32_t counter, std::span<double> out) const;

 private:
  struct Pick {
    uint32_t position;  // in the batch
    uint32_t row;       // in the group
  };
  struct GroupPlan {
    size_t group;
    std::vector<Pick> picks;
    bool whole = false;  // the batch is exactly this group, in order
  };

  const Rank& rank_;
  size_t size_;
  std::vector<std::vector<GroupPlan>> plans_;  // for each pass
};

}  // namespace purlin
