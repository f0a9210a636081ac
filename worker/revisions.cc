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
                              Claim& claim, const TaskWorker& worker) {
  const pb::Task& task = claim.task();
  if (task.attempts() > kMaxAttempts) {
    return FailedPrecondition("the server stopped during each of %d attempts", kMaxAttempts);
  }
  if (task.attempts() > kTrustedAttempts && !task.all_tried()) {
    // The shards of a range that has been folded are innocent.
    RangeMerge merge(store, job, manifest, worker);
    RETURN_IF_ERROR(merge.FindPartials());
    RETURN_IF_ERROR(TryShardsAlone(store, job, merge.UnfoldedShards(), claim));
  }
  if (task.set_aside().empty()) return absl::OkStatus();
  Manifest marked;
  for (pb::ShardRecord shard : manifest) {
    if (std::ranges::count(task.set_aside(), shard.file()) > 0) shard.set_set_aside(true);
    marked.Add(shard);
  }
  manifest = std::move(marked);
  return absl::OkStatus();
}

// Its version says if it lacks a damaged shard.
absl::StatusOr<pb::Summary> MakeSummary(const Store& store, const pb::JobRecord& job,
                                        const Manifest& manifest, RangeMerge& merge, bool trusted,
                                        const RangeSharing& sharing) {
  RETURN_IF_ERROR(merge.FindPartials());
  // The replay may be what stopped the server, and must not cost the job its summary. Nor may it go
  // on to stop the other workers.
  if (trusted) RETURN_IF_ERROR(merge.FoldTheRest(sharing));
  const auto access = std::make_shared<ShardAccess>();
  ASSIGN_OR_RETURN(pb::Summary summary, merge.Join(access, /*diagnoses=*/trusted));
  if (!trusted && IsWorthReplaying(summary))
    summary.set_diagnosis_error("it was left out after the merge had failed twice");
  if (MetDamage(store, *access, summary)) summary.set_version(kVersionOfIncompleteSummary);
  if (!access->failed) return summary;
  for (const pb::ShardRecord& shard : manifest) {
    if (!shard.set_aside()) RETURN_IF_ERROR(store.files->Open(job.id(), shard.file()).status());
  }
  return absl::UnavailableError("a shard could not be opened for a while");
}

// Gives `outcome` all but its job.
absl::StatusOr<pb::Revision> WriteRevision(const Store& store, pb::JobRecord job, Claim& claim,
                                           const TaskWorker& worker, const RangeSharing& sharing,
                                           MergeOutcome& outcome) {
  ASSIGN_OR_RETURN(Manifest manifest, ReadLatestShards(store, job, job.sealed_epoch()));
  if (manifest.size() == 0) return FailedPrecondition("it was sealed without any shard");
  const int64_t merged_epoch = job.revision().number();
  pb::Revision& revision = *job.mutable_revision();
  revision.Clear();
  revision.set_number(job.sealed_epoch());
  revision.set_stem(JobFiles::NewStem(revision.number()));
  *revision.mutable_settings() = job.settings();
  revision.mutable_settings()->clear_labels();
  RETURN_IF_ERROR(SetAsideCrashers(store, job, manifest, claim, worker));
  int64_t new_shards = 0;
  for (const pb::ShardRecord& shard : manifest) {
    revision.set_bytes(revision.bytes() + shard.bytes());
    new_shards += shard.epoch() > merged_epoch ? 1 : 0;
  }
  revision.set_shards(manifest.size());
  RangeMerge merge(store, job, manifest, worker);
  outcome.has_several_ranges = merge.has_several_ranges();
  outcome.adds_little = outcome.has_several_ranges && 2 * new_shards < manifest.size();

  // A summary that the store refused waits among the results, so that trying again folds nothing.
  const std::string unfiled =
      StrCat(job.id(), "/unfiled/", DigestOfFold(worker.build, job.settings(), manifest));
  pb::Summary summary;
  const std::optional<std::string> kept = store.results->Get(unfiled);
  if (!kept || !summary.ParseFromString(*kept)) {
    const bool trusted = claim.task().attempts() < kTrustedAttempts;
    ASSIGN_OR_RETURN(summary, MakeSummary(store, job, manifest, merge, trusted, sharing));
  }
  CountRevision(summary, revision);
  const absl::Status filed =
      store.files->WriteRevision(job.id(), revision.stem(), manifest, summary);
  // A reader that misses it falls back on the file.
  if (summary.version() != kVersionOfIncompleteSummary && (filed.ok() || !kept))
    store.results->Put(filed.ok() ? SummaryKey(job) : unfiled, summary.SerializeAsString());
  RETURN_IF_ERROR(filed);
  return revision;
}

absl::Status TakeName(const TeamJobs& jobs, pb::JobRecord& job, Transaction& transaction) {
  ASSIGN_OR_RETURN(const Entry name, jobs.catalogue().Get(keys::Name(job.team(), job.name())));
  // Read before Drop reads it, so that the commit depends on this reading.
  ASSIGN_OR_RETURN(const std::optional<StoredJob> old, jobs.FindUnlessGone(name.value));
  if (old) {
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
                                          const std::string& worker, const std::string& build,
                                          const RangeSharing& sharing) {
  ASSIGN_OR_RETURN(const pb::Task owed, ParseEntry<pb::Task>(entry));
  const TeamJobs jobs(*store.catalogue, owed.team());
  const JobFiles::Pin pin = store.files->PinJob(owed.job_id());
  ASSIGN_OR_RETURN(const std::optional<StoredJob> before, jobs.FindUnlessGone(owed.job_id()));
  if (!before) return MergeOutcome();
  // Or the whole job would be folded again and again, only to find no room for the summary.
  RETURN_IF_ERROR(store.files->disk().Require(kDiskFloor));
  ASSIGN_OR_RETURN(const std::unique_ptr<Claim> claim,
                   Claim::Take(*store.catalogue, entry, worker, keys::kClaims + owed.job_id()));
  if (claim == nullptr) return MergeOutcome();

  MergeOutcome outcome = {.worked = true};
  pb::Revision revision;
  const absl::Status written = CatchExceptions([&]() -> absl::Status {
    ASSIGN_OR_RETURN(revision, WriteRevision(store, before->record, *claim,
                                             {worker, build, sharing.counters}, sharing, outcome));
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
  RETURN_IF_ERROR(store.catalogue->Update([&](Transaction& transaction) -> absl::Status {
    outcome.job.reset();
    ASSIGN_OR_RETURN(const bool held, claim->Release(transaction));
    if (!held) return absl::OkStatus();
    ASSIGN_OR_RETURN(std::optional<StoredJob> now, jobs.FindUnlessGone(owed.job_id()));
    if (!now) return absl::OkStatus();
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
