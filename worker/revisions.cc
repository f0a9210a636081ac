#include "worker/revisions.h"

#include <algorithm>
#include <utility>

#include "analysis/summary/diagnosed_summary.h"
#include "analysis/summary/summary.h"
#include "base/exceptions.h"
#include "base/retry.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "shard/rank_coverage.h"
#include "store/acceptances.h"
#include "store/jobs.h"
#include "store/keys.h"
#include "worker/claim.h"
#include "worker/shard_records.h"
#include "worker/stored_shards.h"

namespace purlin {
namespace {

// A job that brings the server down must not do so at every start. After this many attempts its
// shards are tried one by one, and one that stops as many again is set aside.
constexpr int kTrustedAttempts = 3;
constexpr int kMaxAttempts = 30;
// Memory may be short because of a passing query, but a job that never fits must not be tried for
// ever. Attempts are a second or more apart.
constexpr int kMaxAttemptsWithoutMemory = 10;

bool RanOutOfMemory(const absl::Status& status) {
  return absl::IsResourceExhausted(status) && Contains(MessageOf(status), "out of memory");
}

absl::Status TryShardsAlone(const Store& store, const pb::JobRecord& job, const Manifest& manifest,
                            Claim& claim) {
  pb::Task& task = claim.task();
  Manifest::Cursor next = manifest.begin();
  while (next != Manifest::end() && (*next).file() != task.suspect()) ++next;
  if (next == Manifest::end()) next = manifest.begin();
  for (; next != Manifest::end(); ++next) {
    const pb::ShardRecord& shard = *next;
    task.set_suspect_attempts(shard.file() == task.suspect() ? task.suspect_attempts() + 1 : 1);
    task.set_suspect(shard.file());
    if (task.suspect_attempts() > kTrustedAttempts) {
      task.add_set_aside(shard.file());
      task.set_attempts(kTrustedAttempts + 1);
      continue;
    }
    RETURN_IF_ERROR(claim.SaveTask());
    Manifest alone;
    alone.Add(shard);
    // Only a crash matters here.
    CatchExceptions([&] {
      return SummarizeStored(store, job, alone, std::make_shared<ShardAccess>(), std::nullopt)
          .status();
    }).IgnoreError();
  }
  task.set_all_tried(true);
  return claim.SaveTask();
}

absl::Status SetAsideCrashers(const Store& store, const pb::JobRecord& job, Manifest& manifest,
                              Claim& claim) {
  const pb::Task& task = claim.task();
  if (task.attempts() > kMaxAttempts) {
    return FailedPrecondition("the server stopped during each of %d attempts", kMaxAttempts);
  }
  if (task.attempts() > kTrustedAttempts && !task.all_tried())
    RETURN_IF_ERROR(TryShardsAlone(store, job, manifest, claim));
  if (task.set_aside().empty()) return absl::OkStatus();
  Manifest marked;
  for (pb::ShardRecord shard : manifest) {
    if (std::ranges::count(task.set_aside(), shard.file()) > 0) shard.set_set_aside(true);
    marked.Add(shard);
  }
  manifest = std::move(marked);
  return absl::OkStatus();
}

absl::StatusOr<pb::Revision> WriteRevision(const Store& store, pb::JobRecord job, Claim& claim,
                                           const std::string& build) {
  ASSIGN_OR_RETURN(Manifest manifest, ReadLatestShards(store, job, job.sealed_epoch()));
  if (manifest.size() == 0) return FailedPrecondition("it was sealed without any shard");
  RETURN_IF_ERROR(SetAsideCrashers(store, job, manifest, claim));
  pb::Revision& revision = *job.mutable_revision();
  revision.Clear();
  revision.set_number(job.sealed_epoch());
  revision.set_stem(JobFiles::NewStem(revision.number()));
  *revision.mutable_settings() = job.settings();
  revision.mutable_settings()->clear_labels();

  const auto access = std::make_shared<ShardAccess>();
  // The replay may be what stopped the server, and must not cost the job its summary.
  const bool diagnoses = claim.task().attempts() < kTrustedAttempts;
  ASSIGN_OR_RETURN(pb::Summary summary,
                   SummarizeStored(store, job, manifest, access,
                                   diagnoses ? std::optional(build) : std::nullopt));
  if (!diagnoses && IsWorthReplaying(summary))
    summary.set_diagnosis_error("it was left out after the merge had failed twice");
  const bool incomplete = MetDamage(store, *access, summary);
  for (const pb::ShardRecord& shard : manifest) {
    revision.set_bytes(revision.bytes() + shard.bytes());
    if (!access->failed || shard.set_aside()) continue;
    RETURN_IF_ERROR(store.files->Open(job.id(), shard.file()).status());
  }
  if (access->failed) return absl::UnavailableError("a shard could not be opened for a while");
  if (incomplete) summary.set_version(kVersionOfIncompleteSummary);
  revision.set_shards(manifest.size());
  CountRevision(summary, revision);
  RETURN_IF_ERROR(store.files->WriteRevision(job.id(), revision.stem(), manifest, summary));
  // A reader that misses it falls back on the file.
  if (!incomplete) store.results->Put(SummaryKey(job), summary.SerializeAsString());
  return revision;
}

absl::Status TakeName(const TeamJobs& jobs, pb::JobRecord& job, Transaction& transaction) {
  ASSIGN_OR_RETURN(const Entry name, jobs.catalogue().Get(keys::Name(job.team(), job.name())));
  // Read before Drop reads it, so that the commit depends on this reading.
  const absl::StatusOr<StoredJob> old = jobs.FindById(name.value);
  if (!absl::IsNotFound(old.status())) RETURN_IF_ERROR(old.status());
  if (old.ok()) {
    RETURN_IF_ERROR(jobs.Drop(name.value, transaction.Expect(old->entry)));
    RETURN_IF_ERROR(PassOnAcceptance(jobs, old->record, job, transaction));
  }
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

void CountRevision(const pb::Summary& summary, pb::Revision& revision) {
  revision.set_summary_version(summary.version());
  revision.set_ranks(summary.ranks_size());
  // Gaps between the ranks show that some are missing, even if nothing states their number.
  const RankCoverage coverage = RankCoverage::Of(summary);
  revision.set_expected_ranks(coverage.missing.empty() ? summary.expected_ranks()
                                                       : coverage.world_size);
  int64_t launches = 0;
  for (const pb::RankRow& rank : summary.ranks()) launches += rank.launches();
  revision.set_launches(launches);
}

absl::StatusOr<MergeOutcome> RunMergeTask(const Store& store, const Entry& entry,
                                          const std::string& worker, const std::string& build) {
  ASSIGN_OR_RETURN(const pb::Task owed, ParseEntry<pb::Task>(entry));
  const TeamJobs jobs(*store.catalogue, owed.team());
  const JobFiles::Pin pin = store.files->PinJob(owed.job_id());
  const absl::StatusOr<StoredJob> before = jobs.FindById(owed.job_id());
  if (absl::IsNotFound(before.status())) return MergeOutcome();
  RETURN_IF_ERROR(before.status());
  // Or the whole job would be folded again and again, only to find no room for the summary.
  RETURN_IF_ERROR(store.files->disk().Require(kDiskFloor));
  ASSIGN_OR_RETURN(const std::unique_ptr<Claim> claim,
                   Claim::Take(*store.catalogue, entry, worker));
  if (claim == nullptr) return MergeOutcome();

  pb::Revision revision;
  const absl::Status written = CatchExceptions([&]() -> absl::Status {
    ASSIGN_OR_RETURN(revision, WriteRevision(store, before->record, *claim, build));
    return absl::OkStatus();
  });
  if (RanOutOfMemory(written)) {
    if (claim->task().attempts() < kMaxAttemptsWithoutMemory) {
      RETURN_IF_ERROR(claim->Abandon());
      return written;
    }
  } else if (MayPass(written)) {
    RETURN_IF_ERROR(claim->GiveBack());
    return written;
  }
  MergeOutcome outcome = {.worked = true};
  RETURN_IF_ERROR(store.catalogue->Update([&](Transaction& transaction) -> absl::Status {
    outcome.job.reset();
    ASSIGN_OR_RETURN(const bool held, claim->Release(transaction));
    if (!held) return absl::OkStatus();
    absl::StatusOr<StoredJob> now = jobs.FindById(owed.job_id());
    if (!now.ok()) return absl::IsNotFound(now.status()) ? absl::OkStatus() : now.status();
    pb::JobRecord& job = now->record;
    // If another epoch was sealed meanwhile, the task stands for that one now.
    const bool latest = job.sealed_epoch() == before->record.sealed_epoch();
    if (job.revision().stem() != before->record.revision().stem() || (!written.ok() && !latest)) {
      return absl::OkStatus();
    }
    if (written.ok()) {
      RETURN_IF_ERROR(Publish(jobs, revision, job, transaction));
    } else {
      job.set_error(ToValidUtf8(MessageOf(written)));
    }
    if (latest) transaction.Delete(entry.key);
    transaction.Expect(now->entry).Put(now->entry.key, job.SerializeAsString());
    outcome.job = std::move(job);
    return absl::OkStatus();
  }));
  return outcome;
}

}  // namespace purlin
