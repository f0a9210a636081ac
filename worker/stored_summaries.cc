#include "worker/stored_summaries.h"

#include <absl/cleanup/cleanup.h>

#include <memory>
#include <optional>
#include <utility>

#include "analysis/diagnose/diagnosis_message.h"
#include "analysis/summary/summary.h"
#include "base/cancellation.h"
#include "base/retry.h"
#include "proto/job_filters.h"
#include "store/jobs.h"
#include "worker/revisions.h"
#include "worker/stored_shards.h"

namespace purlin {
namespace {

// A later build's version stays, or two builds in one cluster would undo each other's work.
bool IsOutdated(const pb::JobRecord& job) {
  return job.has_revision() && !job.revision().has_shards_dropped() &&
         job.revision().summary_version() < kSummaryVersion;
}

bool ReadKeptSummary(const Store& store, const pb::JobRecord& job, pb::Summary& summary) {
  const std::optional<std::string> kept = store.results->Get(SummaryKey(job));
  return kept && summary.ParseFromString(*kept);
}

}  // namespace

absl::StatusOr<std::vector<pb::JobRecord>> ListOutdatedJobs(Catalogue& catalogue) {
  ASSIGN_OR_RETURN(std::vector<pb::JobRecord> jobs,
                   TeamJobs(catalogue, "").Matching(JobsOfAllTeams()));
  std::erase_if(jobs, [](const pb::JobRecord& job) { return !IsOutdated(job); });
  jobs.shrink_to_fit();
  return jobs;
}

absl::StatusOr<pb::Summary> StoredSummaries::Read(const pb::JobRecord& job) {
  if (job.revision().has_shards_dropped()) {
    absl::StatusOr<pb::Summary> filed = store_.files->ReadSummary(job);
    if (absl::IsDataLoss(filed.status()))
      store_.damage->Check(job.team(), job.id(), JobFiles::SummaryName(job));
    return filed;
  }
  if (pb::Summary summary; !IsOutdated(job) && ReadKeptSummary(store_, job, summary))
    return summary;
  ASSIGN_OR_RETURN(Found found, Find(job));
  return std::move(found.summary);
}

absl::Status StoredSummaries::Upgrade(const pb::JobRecord& listed) {
  const JobFiles::Pin pin = store_.files->PinJob(listed.id());
  ASSIGN_OR_RETURN(const std::optional<StoredJob> job,
                   TeamJobs(*store_.catalogue, listed.team()).FindUnlessGone(listed.id()));
  if (!job || !IsOutdated(job->record)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Found found, Find(job->record));
  return found.saved;
}

absl::Status StoredSummaries::Complete(const pb::JobRecord& job) {
  ASSIGN_OR_RETURN(const Found found, Find(job));
  if (found.incomplete) return DataLoss("one is damaged, so its summary is not whole");
  RETURN_IF_ERROR(found.saved);
  // From the file itself, which is all that will be left.
  ASSIGN_OR_RETURN(pb::Summary summary, store_.files->ReadSummary(job));
  if (summary.version() != kSummaryVersion)
    return FailedPrecondition("a later release made its summary");
  // A diagnosis that has failed may have brought the server down, and is not tried again.
  if (!summary.diagnosis().empty() || !summary.last_diagnosis().empty() ||
      !summary.diagnosis_error().empty()) {
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(AddLastDiagnosis(job, summary));
  if (summary.last_diagnosis().empty()) return absl::OkStatus();
  return store_.files->ReplaceSummary(job, summary);
}

absl::Status StoredSummaries::AddLastDiagnosis(const pb::JobRecord& job, pb::Summary& summary) {
  scan_slots_.acquire();
  const absl::Cleanup release = [this] { scan_slots_.release(); };
  const auto access = std::make_shared<ShardAccess>();
  ASSIGN_OR_RETURN(const Manifest manifest, ReadCheckedManifest(store_, job));
  Workload workload;
  workload.jobs.push_back(ShardsOf(store_, job, manifest, access));
  Diagnostics diagnostics;
  const absl::StatusOr<std::vector<Diagnosis>> found = Diagnose(workload, {}, diagnostics);
  RETURN_IF_ERROR(access->Outage());
  if (MayPass(found.status()) || WasStopped(found.status())) return found.status();
  // `diagnose` has no answer for some jobs, with their shards or without.
  if (!found.ok() && !absl::IsDataLoss(found.status()) && !access->failed) return absl::OkStatus();
  if (AnyIsDamaged(store_, *access) || access->failed)
    return DataLoss("one cannot be read, so it cannot be diagnosed");
  RETURN_IF_ERROR(found.status());
  PutDiagnosis((*found)[0], diagnostics, summary);
  summary.mutable_last_diagnosis()->swap(*summary.mutable_diagnosis());
  return absl::OkStatus();
}

absl::StatusOr<StoredSummaries::Found> StoredSummaries::Find(const pb::JobRecord& job) {
  const std::string& stem = job.revision().stem();
  std::unique_lock lock(mutex_);
  freed_.wait(lock, [&] { return busy_.insert(stem).second; });
  lock.unlock();
  const absl::Cleanup leave = [&] {
    lock.lock();
    busy_.erase(stem);
    freed_.notify_all();
  };

  Found found;
  const absl::StatusOr<pb::Summary> filed = store_.files->ReadSummary(job);
  if (!ReadKeptSummary(store_, job, found.summary)) {
    if (absl::IsUnavailable(filed.status())) return filed.status();
    if (filed.ok() && filed->version() == kSummaryVersion) {
      found.summary = *filed;
    } else {
      ASSIGN_OR_RETURN(found, Remake(job));
      if (found.incomplete) return found;
    }
    store_.results->Put(SummaryKey(job), found.summary.SerializeAsString());
  }
  if (filed.ok() ? filed->version() < kSummaryVersion : absl::IsDataLoss(filed.status()))
    found.saved = store_.files->ReplaceSummary(job, found.summary);
  if (found.saved.ok() && IsOutdated(job)) found.saved = UpdateRecord(job, found.summary);
  return found;
}

absl::StatusOr<StoredSummaries::Found> StoredSummaries::Remake(const pb::JobRecord& job) {
  scan_slots_.acquire();
  const absl::Cleanup release = [this] { scan_slots_.release(); };
  const auto access = std::make_shared<ShardAccess>();
  ASSIGN_OR_RETURN(const Manifest manifest, ReadCheckedManifest(store_, job));
  Found found;
  ASSIGN_OR_RETURN(found.summary, SummarizeStored(store_, job, manifest, access, build_));
  found.incomplete = MetDamage(store_, *access, found.summary);
  ++counters_.summaries_remade;
  return found;
}

absl::Status StoredSummaries::UpdateRecord(const pb::JobRecord& job,
                                           const pb::Summary& summary) const {
  const TeamJobs jobs(*store_.catalogue, job.team());
  return store_.catalogue->Update([&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(std::optional<StoredJob> now, jobs.FindUnlessGone(job.id()));
    if (!now || now->record.revision().stem() != job.revision().stem() || !IsOutdated(now->record))
      return absl::OkStatus();
    CountRevision(summary, *now->record.mutable_revision());
    transaction.Expect(now->entry).Put(now->entry.key, now->record.SerializeAsString());
    return absl::OkStatus();
  });
}

}  // namespace purlin
