#include "worker/shard_records.h"

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <tuple>

#include "store/keys.h"
#include "worker/stored_shards.h"

namespace purlin {
namespace {

// Each epoch takes listings of its own. Past this many, as when every rank is pushed alone, one
// listing of all keys is quicker. By judgement.
constexpr int64_t kMaxEpochsListedApart = 32;

// Keys hold ranks in decimal, so ten neighbours share a prefix.
absl::Status ForShardKeysOf(Catalogue& catalogue, const std::string& id, int64_t epoch,
                            RankSpan ranks,
                            const std::function<absl::Status(const Entry&)>& visit) {
  const auto prefix_of = [&](int64_t rank) {
    return keys::Shards(id, epoch, static_cast<int>(rank));
  };
  const std::string first = prefix_of(ranks.first);
  if (ranks.end == ranks.first + 1) return catalogue.ForEach(first, visit);
  const std::string end = prefix_of(ranks.end);
  for (int64_t rank = ranks.first / 10 * 10; rank < ranks.end; rank += 10) {
    const std::string of_ten = prefix_of(rank).substr(0, first.size() - 2);
    RETURN_IF_ERROR(catalogue.ForEach(of_ten, [&](const Entry& entry) {
      return entry.key >= first && entry.key < end ? visit(entry) : absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<Manifest> ReadMergedShards(const Store& store, const pb::JobRecord& job,
                                          std::optional<RankSpan> only) {
  if (!only) return ReadCheckedManifest(store, job);
  absl::StatusOr<Manifest> part = store.files->ReadManifestOfRanks(job, only->first, only->end);
  if (absl::IsDataLoss(part.status()))
    store.damage->Check(job.team(), job.id(), JobFiles::ManifestName(job));
  return part;
}

// Gives one rank's records at a time, by epoch and path, so that few are parsed at once.
absl::Status ForShardsOfEachRank(const Store& store, const pb::JobRecord& job, int64_t last_epoch,
                                 std::optional<RankSpan> only,
                                 const std::function<void(std::span<pb::ShardRecord>)>& visit) {
  std::map<int, Manifest> ranks;
  {
    ASSIGN_OR_RETURN(const Manifest merged, ReadMergedShards(store, job, only));
    for (const pb::ShardRecord& shard : merged) ranks[shard.source().rank()].Add(shard);
  }
  const auto keep = [&](const Entry& entry) -> absl::Status {
    ASSIGN_OR_RETURN(const pb::ShardRecord shard, ParseEntry<pb::ShardRecord>(entry));
    const int rank = shard.source().rank();
    if (shard.epoch() > job.revision().number() && shard.epoch() <= last_epoch &&
        (!only || (rank >= only->first && rank < only->end))) {
      ranks[rank].Add(shard);
    }
    return absl::OkStatus();
  };
  if (only && last_epoch - job.revision().number() <= kMaxEpochsListedApart) {
    for (int64_t epoch = job.revision().number() + 1; epoch <= last_epoch; ++epoch)
      RETURN_IF_ERROR(ForShardKeysOf(*store.catalogue, job.id(), epoch, *only, keep));
  } else {
    RETURN_IF_ERROR(store.catalogue->ForEach(keys::Shards(job.id()), keep));
  }
  for (const auto& [rank, records] : ranks) {
    std::vector<pb::ShardRecord> shards;
    shards.reserve(records.size());
    for (const pb::ShardRecord& shard : records) shards.push_back(shard);
    std::ranges::sort(shards, {}, [](const pb::ShardRecord& shard) {
      return std::tuple<int64_t, const std::string&>(shard.epoch(), shard.source().path());
    });
    visit(shards);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<pb::ShardRecord>> ReadShards(const Store& store,
                                                        const pb::JobRecord& job,
                                                        int64_t last_epoch,
                                                        std::optional<RankSpan> only) {
  std::vector<pb::ShardRecord> all;
  const auto add = [&](std::span<pb::ShardRecord> shards) {
    std::ranges::move(shards, std::back_inserter(all));
  };
  RETURN_IF_ERROR(ForShardsOfEachRank(store, job, last_epoch, only, add));
  return all;
}

// Counter passes of one name join, and the later counters win. Anything else that comes again under
// its name would count twice, so only the latest stays.
absl::StatusOr<Manifest> ReadLatestShards(const Store& store, const pb::JobRecord& job,
                                          int64_t last_epoch, std::optional<RankSpan> only) {
  Manifest manifest;
  const auto add = [&](std::span<const pb::ShardRecord> shards) {
    std::map<std::string_view, const pb::ShardRecord*> latest;
    for (const pb::ShardRecord& shard : shards) latest[shard.source().path()] = &shard;
    for (const pb::ShardRecord& shard : shards) {
      const pb::SourceFile& source = shard.source();
      if (latest[source.path()] == &shard || source.role() == pb::ShardInfo::RERUN) {
        manifest.Add(shard);
      }
    }
  };
  RETURN_IF_ERROR(ForShardsOfEachRank(store, job, last_epoch, only, add));
  return manifest;
}

absl::StatusOr<int> CountShards(Catalogue& catalogue, const std::string& id, int64_t epoch,
                                RankSpan ranks) {
  int count = 0;
  RETURN_IF_ERROR(ForShardKeysOf(catalogue, id, epoch, ranks, [&](const Entry&) {
    ++count;
    return absl::OkStatus();
  }));
  return count;
}

}  // namespace purlin
