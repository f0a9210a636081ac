// Serves a workload's launches and counters to the evaluator.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "analysis/merge/rank.h"
#include "analysis/metrics/evaluator.h"

namespace purlin {

struct PlacedRank {
  const JobShards* job;
  const RankShards* shards;
};

// Joins ranks as they are asked for, a few ahead so that the cores share the work, and keeps only
// those few. For one thread.
class RankCache {
 public:
  explicit RankCache(std::vector<PlacedRank> ranks) : ranks_(std::move(ranks)) {}

  const std::vector<PlacedRank>& ranks() const { return ranks_; }
  absl::StatusOr<std::shared_ptr<const Rank>> Open(size_t index);

 private:
  std::vector<PlacedRank> ranks_;
  size_t first_ = 0;
  std::vector<std::shared_ptr<const Rank>> joined_;  // from first_ on
};

inline constexpr int32_t kLeftOut = -1;

// For each launch of the rank at this index, the job-wide number of its shape, or kLeftOut.
using NumberShapes = std::function<std::vector<int32_t>(size_t index, const Rank& rank)>;

// `untimed` is the duration of launches in a rank without timing. The cache must outlive the
// source.
LaunchSource LaunchSourceOf(RankCache& cache, NumberShapes number_shapes, double untimed);

}  // namespace purlin
