#include "worker/service/revisions.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "base/utf8.h"
#include "store/jobs.h"
#include "store/keys.h"
#include "worker/merge/summary.h"
#include "worker/service/stored_shards.h"

namespace purlin {
namespace {

// A job that brings the server down must not do so at every start.
constexpr int kMostAttempts = 5;

// Counter passes of one name join, and the later counters win. Anything else that comes again under
// its name would count twice, so only the latest stays.
pb::Manifest ManifestOf(const std::vector<pb::ShardRecord>& shards) {
  std::set<std::pair<int, std::string_view>> later;
  std::vector<const pb::ShardRecord*> kept;
  for (const pb::ShardRecord& shard : std::views::reverse(shards)) {
    const pb::SourceFile& source = shard.source();
    if (later.emplace(source.rank(), source.path()).second ||
        source.role() == pb::ShardInfo::RERUN) {
      kept.push_back(&shard);
    }
  }
  pb::Manifest manifest;
  for (const pb::ShardRecord* shard : std::views::reverse(kept)) *manifest.add_shards() = *shard;
  return manifest;
}

absl::StatusOr<pb::Revision> WriteRevision(const Store& store, pb::JobRecord job) {
  ASSIGN_OR_RETURN(const auto shards, ReadShards(store, job, job.sealed_epoch()));
  const pb::Manifest manifest = ManifestOf(shards);
  if (manifest.shards().empty()) return FailedPrecondition("it was sealed without any shard");
  pb::Revision& revision = *job.mutable_revision();
  revision.Clear();
  revision.set_number(job.sealed_epoch());
  revision.set_stem(JobFiles::NewStem(revision.number()));
  *revision.mutable_settings() = job.settings();
  revision.mutable_settings()->clear_labels();

  const auto access = std::make_shared<ShardAccess>();
  ASSIGN_OR_RETURN(const pb::SourceSummary folded,
                   SummarizeWorkload({.jobs = {ShardsOf(store, job, manifest, access)}}));
  for (const pb::ShardRecord& shard : manifest.shards()) {
    revision.set_bytes(revision.bytes() + shard.bytes());
    if (!access->failed) continue;
    RETURN_IF_ERROR(store.files->Open(job.id(), shard.file()).status());
  }
  if (access->failed) return absl::UnavailableError("a shard could not be opened for a while");
  const pb::Summary& summary = folded.jobs(0).summary();
  revision.set_shards(manifest.shards_size());
  revision.set_ranks(summary.ranks_size());
  revision.set_expected_ranks(summary.expected_ranks());
  for (const pb::RankRow& rank : summary.ranks()) {
    revision.set_launches(revision.launches() + rank.launches());
  }
  RETURN_IF_ERROR(store.files->WriteRevision(job.id(), revision.stem(), manifest, summary));
  // A reader that misses it falls back on the file.
  store.results->Put(SummaryKey(job), summary.SerializeAsString()).IgnoreError();
  return revision;
}

absl::Status TakeName(const TeamJobs& jobs, pb::JobRecord& job, Transaction& transaction) {
  ASSIGN_OR_RETURN(const Entry name, jobs.catalogue().Get(keys::Name(job.team(), job.name())));
  if (const absl::StatusOr<StoredJob> old = jobs.FindById(name.value); old.ok()) {
    job.set_accepted(old->record.accepted());
  }
  RETURN_IF_ERROR(jobs.Drop(name.value, transaction));
  transaction.Expect(name)
      .Put(name.key, job.id())
      .Delete(keys::Replacement(job.team(), job.name()));
  job.set_replacement(false);
  return absl::OkStatus();
}

absl::Status Publish(const TeamJobs& jobs, const pb::Revision& revision, pb::JobRecord& job,
                     Transaction& transaction) {
  // With more epochs than one transaction can name, the keys of the rest go at the next merge.
  const bool all = !job.open() && revision.number() == job.sealed_epoch();
  if (all) transaction.DeletePrefix(keys::Shards(job.id()));
  for (int64_t epoch = revision.number();
       !all && epoch > std::max(job.revision().number(), revision.number() - 32); --epoch) {
    transaction.DeletePrefix(keys::Shards(job.id(), epoch));
  }
  *job.mutable_revision() = revision;
  job.clear_error();
  transaction.Put(keys::kSweeps + job.id(), TaskFor(job));
  return job.replacement() ? TakeName(jobs, job, transaction) : absl::OkStatus();
}

}  // namespace

std::string ResultPrefix(const pb::JobRecord& job) {
  return StrCat(job.id(), "/", job.revision().stem(), "/");
}

std::string SummaryKey(const pb::JobRecord& job) {
  return StrCat(ResultPrefix(job), "summary/", kSummaryVersion);
}

absl::StatusOr<std::optional<pb::JobRecord>> RunMergeTask(const Store& store, const Entry& task) {
  ASSIGN_OR_RETURN(const pb::Task owed, ParseEntry<pb::Task>(task));
  const TeamJobs jobs(*store.catalogue, owed.team());
  const JobFiles::Pin pin = store.files->PinJob(owed.job_id());
  const absl::StatusOr<StoredJob> before = jobs.FindById(owed.job_id());
  if (absl::IsNotFound(before.status())) return std::nullopt;
  RETURN_IF_ERROR(before.status());
  Transaction claim;
  claim.Expect(task).Put(task.key, TaskFor(before->record, owed.attempts() + 1));
  ASSIGN_OR_RETURN(const bool claimed, store.catalogue->Commit(claim));
  if (!claimed) return std::nullopt;

  const absl::StatusOr<pb::Revision> revision =
      owed.attempts() < kMostAttempts
          ? WriteRevision(store, before->record)
          : FailedPrecondition("the server stopped during each of %d attempts", kMostAttempts);

  std::optional<pb::JobRecord> result;
  RETURN_IF_ERROR(store.catalogue->Update([&](Transaction& transaction) -> absl::Status {
    result.reset();
    absl::StatusOr<StoredJob> now = jobs.FindById(owed.job_id());
    if (!now.ok()) return absl::IsNotFound(now.status()) ? absl::OkStatus() : now.status();
    pb::JobRecord& job = now->record;
    // If another epoch was sealed meanwhile, the task stands for that one now.
    const bool latest = job.sealed_epoch() == before->record.sealed_epoch();
    if (job.revision().stem() != before->record.revision().stem() || (!revision.ok() && !latest)) {
      return absl::OkStatus();
    }
    if (revision.ok()) {
      RETURN_IF_ERROR(Publish(jobs, *revision, job, transaction));
    } else {
      job.set_error(ToValidUtf8(MessageOf(revision.status())));
    }
    if (latest) transaction.Delete(task.key);
    transaction.Expect(now->entry).Put(now->entry.key, job.SerializeAsString());
    result = std::move(job);
    return absl::OkStatus();
  }));
  return result;
}

absl::Status RunSweepTask(const Store& store, const Entry& task) {
  ASSIGN_OR_RETURN(const pb::Task owed, ParseEntry<pb::Task>(task));
  const std::string& id = owed.job_id();
  // In this order: whoever pins the job from here on reads this revision or a later one.
  const absl::StatusOr<StoredJob> job = TeamJobs(*store.catalogue, owed.team()).FindById(id);
  if (store.files->IsPinned(id)) return absl::OkStatus();
  if (absl::IsNotFound(job.status())) {
    RETURN_IF_ERROR(store.results->Drop(id + "/"));
    RETURN_IF_ERROR(store.files->RemoveAll(id));
  } else {
    RETURN_IF_ERROR(job.status());
    RETURN_IF_ERROR(store.results->Drop(id + "/", ResultPrefix(job->record)));
    RETURN_IF_ERROR(store.files->SweepMerged(job->record));
  }
  Transaction done;
  return store.catalogue->Commit(done.Expect(task).Delete(task.key)).status();
}

}  // namespace purlin
