#include "worker/service/stored_shards.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "proto/skips.h"
#include "store/keys.h"

namespace purlin {
namespace {

// A file may also have been left out because it was unreadable on its node, which stays so.
bool AnyIsDamaged(const Store& store, const ShardAccess& access) {
  return std::ranges::any_of(access.files, [&](const auto& file) {
    return !store.files->Check(file.first, file.second).ok();
  });
}

}  // namespace

absl::StatusOr<std::vector<pb::ShardRecord>> ReadShards(const Store& store,
                                                        const pb::JobRecord& job,
                                                        int64_t last_epoch,
                                                        std::optional<int> only_rank) {
  ASSIGN_OR_RETURN(const pb::Manifest manifest, store.files->ReadManifest(job));
  std::vector<pb::ShardRecord> shards(manifest.shards().begin(), manifest.shards().end());
  const auto keep = [&](const Entry& entry) -> absl::Status {
    ASSIGN_OR_RETURN(pb::ShardRecord shard, ParseEntry<pb::ShardRecord>(entry));
    if (shard.epoch() > job.revision().number() && shard.epoch() <= last_epoch) {
      shards.push_back(std::move(shard));
    }
    return absl::OkStatus();
  };
  if (only_rank) {
    std::erase_if(shards, [&](const auto& shard) { return shard.source().rank() != *only_rank; });
    for (int64_t epoch = job.revision().number() + 1; epoch <= last_epoch; ++epoch) {
      RETURN_IF_ERROR(store.catalogue->ForEach(keys::Shards(job.id(), epoch, *only_rank), keep));
    }
  } else {
    RETURN_IF_ERROR(store.catalogue->ForEach(keys::Shards(job.id()), keep));
  }
  std::ranges::sort(shards, {}, [](const pb::ShardRecord& shard) {
    return std::tuple<int, int64_t, const std::string&>(shard.source().rank(), shard.epoch(),
                                                        shard.source().path());
  });
  return shards;
}

bool ShardsAreIntact(const Store& store, const pb::JobRecord& job,
                     std::span<const pb::ShardRecord> shards) {
  if (job.has_revision()) {
    const absl::StatusOr<pb::Summary> summary = store.files->ReadSummary(job);
    if (!summary.ok() || summary->version() == kVersionOfSpoiltSummary) return false;
  }
  return std::ranges::all_of(shards, [&](const pb::ShardRecord& record) {
    return !record.set_aside() && store.files->Check(job.id(), record.file()).ok();
  });
}

bool MetDamage(const Store& store, const ShardAccess& access, const Report& report) {
  const auto left_out = [](const std::string& warning) {
    return Contains(warning, skips::kUnreadableFile.one);
  };
  return access.failed ||
         (std::ranges::any_of(report.warnings, left_out) && AnyIsDamaged(store, access));
}

bool MetDamage(const Store& store, const ShardAccess& access, const pb::Summary& summary) {
  const auto left_out = [](const pb::Skip& skip) {
    return skip.kind() == skips::kUnreadableFile.name;
  };
  return access.failed ||
         (std::ranges::any_of(summary.skips(), left_out) && AnyIsDamaged(store, access));
}

JobShards ShardsOf(const Store& store, const pb::JobRecord& job, const pb::Manifest& manifest,
                   const std::shared_ptr<ShardAccess>& access) {
  const pb::JobSettings& settings = job.revision().settings();
  JobShards shards = {.arch = settings.arch(), .expected_ranks = settings.expected_ranks()};
  for (const pb::ShardRecord& shard : manifest.shards()) {
    const pb::SourceFile& source = shard.source();
    if (shards.ranks.empty() || shards.ranks.back().rank != source.rank()) {
      shards.ranks.push_back({.rank = source.rank()});
    }
    RankShards& rank = shards.ranks.back();
    if (rank.host.empty()) rank.host = source.host();
    if (shard.set_aside()) {
      const auto refuse = [] {
        return DataLoss("reading it stopped the server several times, so it was set aside");
      };
      rank.shards.push_back({shard.epoch(), source.path(), refuse});
      continue;
    }
    access->files.emplace(job.id(), shard.file());
    const auto open = [files = store.files.get(), access, id = job.id(), file = shard.file()] {
      auto bytes = files->Open(id, file);
      if (!bytes.ok()) access->failed = true;
      return bytes;
    };
    rank.shards.push_back({shard.epoch(), source.path(), open});
  }
  return shards;
}

}  // namespace purlin
