#include "worker/partials.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/digest.h"
#include "base/exceptions.h"
#include "base/retry.h"
#include "store/jobs.h"
#include "store/keys.h"
#include "worker/claim.h"
#include "worker/partial_file.h"
#include "worker/shard_records.h"
#include "worker/stored_shards.h"

namespace purlin {
namespace {

// A range that has stopped so many workers is left to the merge, which finds the shard to blame.
constexpr int kMaxFoldAttempts = 2;

std::string ClaimOnFold(const std::string& id, int range) {
  return StrCat(keys::kClaims, id, "/", range);
}

// Nothing if the job has gone, or has been merged with the task's epoch.
absl::StatusOr<std::optional<StoredJob>> JobToFold(Catalogue& catalogue, const pb::FoldTask& task) {
  ASSIGN_OR_RETURN(std::optional<StoredJob> job,
                   TeamJobs(catalogue, task.team()).FindUnlessGone(task.job_id()));
  if (job && job->record.revision().number() >= task.epoch()) return std::nullopt;
  return job;
}

// Nothing if the range has its partial already, or must not have one.
absl::StatusOr<std::optional<pb::PartialRecord>> FoldIntoFile(const Store& store,
                                                              const pb::FoldTask& task,
                                                              const TaskWorker& worker,
                                                              PartialWriter& writer) {
  ASSIGN_OR_RETURN(std::optional<StoredJob> stored, JobToFold(*store.catalogue, task));
  if (!stored) return std::nullopt;
  pb::JobRecord& job = stored->record;
  ASSIGN_OR_RETURN(const Manifest manifest,
                   ReadLatestShards(store, job, task.epoch(), RankSpan::OfRange(task.range())));
  const std::string digest = DigestOfFold(worker.build, job.settings(), manifest);
  ASSIGN_OR_RETURN(const Entry kept, store.catalogue->Get(keys::Partial(job.id(), task.range())));
  ASSIGN_OR_RETURN(const auto usable,
                   UsablePartial(store, job.id(), kept, digest, task.last_rank()));
  if (usable || manifest.size() == 0) return std::nullopt;

  *job.mutable_revision()->mutable_settings() = job.settings();
  const auto access = std::make_shared<ShardAccess>();
  const JobShards shards = ShardsOf(store, job, manifest, access);
  // Only jobs of several ranges use partials, so the job has other ranks than the last.
  JobShards outline = OutlineOf(shards);
  outline.ranks = {{.rank = 0}, {.rank = task.last_rank()}};
  const absl::StatusOr<FoldedRanges> folded =
      FoldRanges(outline, shards.ranks, /*diagnoses=*/true, writer);
  RETURN_IF_ERROR(access->Outage());
  RETURN_IF_ERROR(folded.status());
  if (worker.counters != nullptr) ++worker.counters->ranges_folded;
  pb::Summary skipped;
  *skipped.mutable_skips() = folded->skips;
  if (MetDamage(store, *access, skipped)) return std::nullopt;
  pb::PartialRecord record = writer.record();
  record.set_team(job.team());
  record.set_digest(digest);
  if (folded->uses_last_rank) record.set_last_rank(task.last_rank());
  return record;
}

std::string TeamIn(const Entry& entry) {
  if (entry.key.ends_with("/awaited"))
    return ParseEntry<pb::AwaitedShards>(entry).value_or(pb::AwaitedShards()).team();
  return ParseEntry<pb::PartialRecord>(entry).value_or(pb::PartialRecord()).team();
}

// Empty for a record that is absent or damaged.
std::string FileIn(const Entry& entry) {
  std::string file = ParseEntry<pb::PartialRecord>(entry).value_or(pb::PartialRecord()).file();
  return IsPartialFile(file) && !Contains(file, "/") ? file : "";
}

}  // namespace

std::string DigestOfFold(const std::string& build, const pb::JobSettings& settings,
                         const Manifest& shards) {
  return Digest(StrCat(build, " ", kSummaryVersion, " ", settings.expected_ranks(), " ",
                       Digest(shards.bytes()), " ", settings.arch()));
}

absl::StatusOr<std::optional<pb::PartialRecord>> UsablePartial(const Store& store,
                                                               const std::string& id,
                                                               const Entry& entry,
                                                               const std::string& digest,
                                                               int last_rank) {
  absl::StatusOr<pb::PartialRecord> record = ParseEntry<pb::PartialRecord>(entry);
  if (!record.ok() || record->digest() != digest || FileIn(entry).empty() ||
      (record->has_last_rank() && record->last_rank() != last_rank)) {
    return std::nullopt;
  }
  const absl::Status status = CheckPartial(*store.files, id, *record);
  if (MayPass(status)) return status;
  if (!status.ok()) return std::nullopt;
  return *std::move(record);
}

absl::Status QueueFolds(Catalogue& catalogue, pb::FoldTask task, std::span<const int> ranges) {
  for (size_t next = 0; next < ranges.size();) {
    Transaction batch;
    for (; next < ranges.size() && batch.writes.size() < kMaxOperations; ++next) {
      task.set_range(ranges[next]);
      batch.Put(keys::Fold(task.job_id(), task.range()), task.SerializeAsString());
    }
    RETURN_IF_ERROR(catalogue.Commit(batch).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> RunFoldTask(const Store& store, const Entry& entry, const TaskWorker& worker) {
  ASSIGN_OR_RETURN(const pb::FoldTask task, ParseEntry<pb::FoldTask>(entry));
  const std::string& id = task.job_id();
  const JobFiles::Pin pin = store.files->PinJob(id);
  ASSIGN_OR_RETURN(const std::unique_ptr<Claim> claim,
                   Claim::Take(*store.catalogue, entry, worker.id, ClaimOnFold(id, task.range())));
  if (claim == nullptr) return false;

  PartialWriter writer(*store.files, id, task.range());
  std::optional<pb::PartialRecord> made;
  const absl::Status status = CatchExceptions([&]() -> absl::Status {
    if (claim->task().attempts() > kMaxFoldAttempts) return absl::OkStatus();
    ASSIGN_OR_RETURN(made, FoldIntoFile(store, task, worker, writer));
    return absl::OkStatus();
  });
  // The merge meets any other failure itself, and knows how often to try and whom to tell.
  if (absl::IsUnavailable(status)) {
    RETURN_IF_ERROR(claim->GiveBack());
    return status;
  }
  std::optional<std::string> replaced;  // the file that was named before, once `made` is
  const absl::Status ended = store.catalogue->Update([&](Transaction& change) -> absl::Status {
    replaced.reset();
    ASSIGN_OR_RETURN(const bool held, claim->Finish(change));
    if (!held || !made) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::optional<StoredJob> job, JobToFold(*store.catalogue, task));
    if (!job) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Entry before, store.catalogue->Get(keys::Partial(id, task.range())));
    change.Expect(job->entry).Expect(before).Put(before.key, made->SerializeAsString());
    replaced = FileIn(before);
    return absl::OkStatus();
  });
  // A commit that failed may have happened all the same.
  if (replaced) writer.Keep();
  RETURN_IF_ERROR(ended);
  if (replaced && !replaced->empty()) store.files->Remove(id, *replaced).IgnoreError();
  return true;
}

absl::Status RevokeFold(Catalogue& catalogue, const std::string& id, int range) {
  return catalogue.Commit(Transaction().Delete(ClaimOnFold(id, range))).status();
}

absl::Status SweepPartials(const Store& store, const std::string& id, const pb::JobRecord* job,
                           std::chrono::milliseconds age) {
  bool wanted = false;
  if (job != nullptr && !job->revision().has_shards_dropped()) {
    ASSIGN_OR_RETURN(wanted, ChangedWithin(*store.catalogue, *job, age));
    // Any file may be one that is being written.
    if (wanted && (job->open() || StateOf(*job) == "merging")) return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(std::vector<std::string> unused, store.files->ListFiles(id));
  std::set<std::string> named;
  bool has_records = false;
  RETURN_IF_ERROR(store.catalogue->ForEach(keys::Ranges(id), [&](const Entry& entry) {
    has_records = true;
    if (wanted) named.insert(FileIn(entry));
    return absl::OkStatus();
  }));
  std::erase_if(unused, [&](const std::string& name) {
    return !IsPartialFile(name) || named.contains(name);
  });
  for (const std::string& name : unused) RETURN_IF_ERROR(store.files->Remove(id, name));
  if (wanted || !has_records) return absl::OkStatus();
  return store.catalogue->Commit(Transaction().DeletePrefix(keys::Ranges(id)).MayUseReserve())
      .status();
}

absl::Status SweepAllPartials(const Store& store, std::chrono::milliseconds age) {
  for (std::string after;;) {
    ASSIGN_OR_RETURN(const std::vector<Entry> first,
                     store.catalogue->List(keys::kRanges, after, 1));
    if (first.empty()) return absl::OkStatus();
    const std::string id(Split(first[0].key, '/')[1]);
    after = EndOfPrefix(keys::Ranges(id));
    ASSIGN_OR_RETURN(const std::optional<StoredJob> job,
                     TeamJobs(*store.catalogue, TeamIn(first[0])).FindUnlessGone(id));
    if (job) {
      ASSIGN_OR_RETURN(const bool wanted, ChangedWithin(*store.catalogue, job->record, age));
      if (wanted) continue;
    }
    RETURN_IF_ERROR(SweepPartials(store, id, job ? &job->record : nullptr, age));
  }
}

}  // namespace purlin
