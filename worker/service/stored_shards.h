// A stored job's shards, as records and as the workload that analyses run on. The caller pins the
// job before it reads the record that it passes here.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "proto/workload.h"
#include "store/store.h"

namespace purlin {

// Those of the job's revision and of its later epochs up to `last_epoch`, by rank, epoch and path.
absl::StatusOr<std::vector<pb::ShardRecord>> ReadShards(
    const Store& store, const pb::JobRecord& job, int64_t last_epoch,
    std::optional<int> only_rank = std::nullopt);

// Reads every byte of them.
bool ShardsAreIntact(const Store& store, const pb::JobRecord& job,
                     std::span<const pb::ShardRecord> shards);

// Lives as long as the workload that was made with it, and anything made from that.
struct ShardAccess {
  std::vector<JobFiles::Pin> pins;
  // Analyses go on without a shard that they cannot open. Such a result must not be kept, since the
  // cause may pass.
  std::atomic<bool> failed = false;
};

// With the settings of the job's revision.
JobShards ShardsOf(const Store& store, const pb::JobRecord& job, const pb::Manifest& manifest,
                   const std::shared_ptr<ShardAccess>& access);

}  // namespace purlin
