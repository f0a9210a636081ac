#include "worker/stored_shards.h"

#include <algorithm>
#include <utility>

#include "analysis/summary/diagnosed_summary.h"
#include "analysis/summary/summary.h"
#include "base/cancellation.h"
#include "base/retry.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

class WatchedShardBytes : public ByteSource {
 public:
  WatchedShardBytes(std::shared_ptr<const ByteSource> bytes, std::shared_ptr<ShardAccess> access)
      : bytes_(std::move(bytes)), access_(std::move(access)) {}
  uint64_t size() const override { return bytes_->size(); }

 private:
  absl::Status ReadWithinBounds(uint64_t offset, std::span<char> out) const override {
    absl::Status status = bytes_->Read(offset, out);
    access_->NoteRead(status);
    return status;
  }

  const std::shared_ptr<const ByteSource> bytes_;
  const std::shared_ptr<ShardAccess> access_;
};

}  // namespace

absl::Status ShardAccess::Outage() const {
  const std::lock_guard lock(mutex_);
  return outage_;
}

void ShardAccess::NoteRead(const absl::Status& status) {
  if (!absl::IsUnavailable(status)) return;
  const std::lock_guard lock(mutex_);
  outage_.Update(status);
}

bool ShardsAreIntact(const Store& store, const pb::JobRecord& job,
                     std::span<const pb::ShardRecord> shards) {
  if (job.has_revision()) {
    const absl::StatusOr<pb::Summary> summary = store.files->ReadSummary(job);
    if (!summary.ok() || summary->version() == kVersionOfIncompleteSummary) return false;
  }
  return std::ranges::all_of(shards, [&](const pb::ShardRecord& record) {
    return !record.set_aside() && store.damage->Check(job.team(), job.id(), record.file());
  });
}

bool AnyIsDamaged(const Store& store, const ShardAccess& access) {
  bool any = false;
  for (const ShardAccess::Job& job : access.jobs) {
    for (const std::string& file : job.files) any |= !store.damage->Check(job.team, job.id, file);
  }
  return any;
}

absl::StatusOr<Manifest> ReadCheckedManifest(const Store& store, const pb::JobRecord& job) {
  absl::StatusOr<Manifest> manifest = store.files->ReadManifest(job);
  if (absl::IsDataLoss(manifest.status()))
    store.damage->Check(job.team(), job.id(), JobFiles::ManifestName(job));
  return manifest;
}

// A file may also have been left out because it was unreadable on its node, which stays so.
bool MetDamage(const Store& store, const ShardAccess& access, const Report& report) {
  const auto left_out = [](const std::string& warning) {
    return Contains(warning, skips::kUnreadableFile.one);
  };
  const bool suspect = access.failed || std::ranges::any_of(report.warnings, left_out);
  return suspect && (AnyIsDamaged(store, access) || access.failed);
}

bool MetDamage(const Store& store, const ShardAccess& access, const pb::Summary& summary) {
  const auto left_out = [](const pb::Skip& skip) {
    return skip.kind() == skips::kUnreadableFile.name;
  };
  const bool suspect = access.failed || std::ranges::any_of(summary.skips(), left_out);
  return suspect && (AnyIsDamaged(store, access) || access.failed);
}

JobShards ShardsOf(const Store& store, const pb::JobRecord& job, const Manifest& manifest,
                   const std::shared_ptr<ShardAccess>& access) {
  const pb::JobSettings& settings = job.revision().settings();
  JobShards shards = {.arch = settings.arch(),
                      .expected_ranks = settings.expected_ranks(),
                      .windowed = settings.windowed()};
  ShardAccess::Job& stored = access->jobs.emplace_back();
  stored.folder = store.files.get();
  stored.team = job.team();
  stored.id = job.id();
  for (const pb::ShardRecord& shard : manifest) {
    const pb::SourceFile& source = shard.source();
    if (shards.ranks.empty() || shards.ranks.back().rank != source.rank()) {
      if (!shards.ranks.empty()) shards.ranks.back().shards.shrink_to_fit();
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
    const auto open = [access, &stored, file = &stored.files.emplace_back(shard.file())] {
      auto bytes = stored.folder->Open(stored.id, *file);
      access->opened = true;
      if (!bytes.ok()) access->failed = true;
      access->NoteRead(bytes.status());
      if (bytes.ok()) *bytes = std::make_shared<WatchedShardBytes>(*bytes, access);
      return bytes;
    };
    rank.shards.push_back({shard.epoch(), source.path(), open});
  }
  return shards;
}

absl::StatusOr<pb::Summary> CheckStoredSummary(const Store& store, const ShardAccess& access,
                                               const std::string& build,
                                               absl::StatusOr<pb::Summary> made) {
  RETURN_IF_ERROR(access.Outage());
  if (!made.ok() && !MayPass(made.status())) AnyIsDamaged(store, access);
  if (made.ok() && !made->diagnosis().empty()) made->set_diagnosed_by(build);
  return made;
}

absl::StatusOr<pb::Summary> SummarizeStored(const Store& store, const pb::JobRecord& job,
                                            const Manifest& manifest,
                                            const std::shared_ptr<ShardAccess>& access,
                                            const std::optional<std::string>& diagnosing_build) {
  Workload workload;
  workload.jobs.push_back(ShardsOf(store, job, manifest, access));
  absl::StatusOr<pb::SourceSummary> folded =
      diagnosing_build ? SummarizeAndDiagnose(workload) : SummarizeWorkload(workload);
  // A diagnosis that was stopped would be kept as one that failed.
  RETURN_IF_ERROR(CheckCancelled());
  absl::StatusOr<pb::Summary> made;
  if (!folded.ok()) made = folded.status();
  if (folded.ok()) made = std::move(*folded->mutable_jobs(0)->mutable_summary());
  return CheckStoredSummary(store, *access, diagnosing_build.value_or(""), std::move(made));
}

}  // namespace purlin
