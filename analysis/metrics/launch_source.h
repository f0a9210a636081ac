// Serves a workload's launches and counters to the evaluator.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/choice/launch_filter.h"
#include "analysis/merge/counter_block.h"
#include "analysis/merge/scan_piece.h"
#include "analysis/metrics/evaluator.h"

namespace purlin {

struct PlacedRank {
  const JobShards* job;
  const RankShards* shards;
  int64_t launches = 0;
};

// Evaluating has a cost for each formula and piece, however few its launches. So neighbouring small
// ranks of one range (shard/rank_ranges.h) share a piece. `ranks` are in order of job and rank.
std::vector<ScanPiece> PiecesOfRanks(std::span<const PlacedRank> ranks);

// Launches of a kernel with the same grid, workgroup and LDS sizes stand in for one another.
using LaunchSizes = std::array<int64_t, 3>;
inline LaunchSizes SizesOf(const Shape& shape) { return {shape.grid, shape.workgroup, shape.lds}; }

inline constexpr int32_t kLeftOut = -1;

// Which launches are evaluated, and as which shapes.
struct LaunchNumbering {
  using Singled = std::map<std::pair<std::string, int>, std::map<size_t, int32_t>>;

  // For each launch of the rank, the job-wide number of its shape, or kLeftOut.
  std::vector<int32_t> Of(const JobShards& job, const Rank& rank) const;

  LaunchFilter filter;
  std::map<std::string, std::map<LaunchSizes, int32_t>> shapes;  // by kernel
  // In place of those two, single launches: by the job's name, the rank and the launch's position.
  std::optional<Singled> singled;
  double untimed = kNullDouble;  // the duration of launches in a rank without timing
};

struct LaunchSource {
  ScanPieces pieces;
  LaunchNumbering numbering;
  int64_t launches = 0;  // about how many are evaluated; it changes no digit
};

// The launches of a piece. Small ranks share a row group, but none is split for that, so equal
// ranks give equal sums. The ranks must outlive it.
class PackedLaunches : public LaunchValues {
 public:
  enum ShapeNumbers { kSharedShapes, kShapesOfEachRank };
  PackedLaunches(const JobShards& job, JoinedRanks ranks, const LaunchNumbering& numbering,
                 ShapeNumbers numbers);

  // With kShapesOfEachRank: for each shape, the position of its rank in the piece.
  const std::vector<int32_t>& rank_of_shape() const { return rank_of_shape_; }

  size_t RowGroups() const override { return row_groups_.size(); }
  std::span<const uint32_t> Shapes(size_t row_group) const override {
    return row_groups_[row_group].shapes;
  }
  int Find(const std::string& name) const override;
  absl::Status Read(int column, size_t row_group, std::span<double> values) const override;
  double Weight() const override { return weight_; }

 private:
  struct Batch {
    size_t rank;
    std::vector<uint32_t> launches;
    CounterBlock counters;
  };
  struct RowGroup {
    std::vector<Batch> batches;
    std::vector<uint32_t> shapes;
    bool whole_ranks = false;
  };

  void AddRank(size_t index, const std::vector<int32_t>& shapes);
  void MatchCounters();
  absl::Status ReadBatch(int column, const Batch& batch, std::span<double> values) const;

  JoinedRanks ranks_;
  double weight_;
  double untimed_;
  std::vector<RowGroup> row_groups_;
  std::vector<int32_t> rank_of_shape_;
  // Counters are numbered as in the first rank, and these follow.
  StringPool further_counters_;
  // For each rank, its own number of each counter, or -1. Empty where they are the same.
  std::vector<std::vector<int32_t>> own_counters_;
};

}  // namespace purlin
