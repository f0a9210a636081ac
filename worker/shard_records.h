// Which shards a stored job has: those in its revision's manifest, and those of later epochs in the
// catalogue. The caller pins the job before it reads the record that it passes here.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shard/rank_ranges.h"
#include "store/store.h"

namespace purlin {

// A few neighbouring ranks. Reading their records costs the same in a job of any size.
struct RankSpan {
  static RankSpan Only(int rank) { return {rank, int64_t{rank} + 1}; }
  static RankSpan OfRange(int range) {
    return {FirstRankOfRange(range), FirstRankOfRange(range + 1)};
  }

  int64_t first = 0;
  int64_t end = 0;  // not included
};

// Those of the job's revision and of its later epochs up to `last_epoch`, by rank, epoch and path.
absl::StatusOr<std::vector<pb::ShardRecord>> ReadShards(
    const Store& store, const pb::JobRecord& job, int64_t last_epoch,
    std::optional<RankSpan> only = std::nullopt);

// The same without those that a later one of the same name replaces.
absl::StatusOr<Manifest> ReadLatestShards(const Store& store, const pb::JobRecord& job,
                                          int64_t last_epoch,
                                          std::optional<RankSpan> only = std::nullopt);

// Of an epoch that is not merged yet.
absl::StatusOr<int> CountShards(Catalogue& catalogue, const std::string& id, int64_t epoch,
                                RankSpan ranks);

}  // namespace purlin
