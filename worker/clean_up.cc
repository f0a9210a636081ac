#include "worker/clean_up.h"

#include <map>
#include <set>

#include "proto/job_filters.h"
#include "store/bundles.h"
#include "store/keys.h"
#include "worker/partials.h"
#include "worker/revisions.h"

namespace purlin {
namespace {

// Drops the job and the `key` that points to it. Either may have changed since it was listed.
absl::StatusOr<bool> DropIfIdle(Catalogue& catalogue, const pb::JobRecord& listed,
                                const std::string& key, std::chrono::milliseconds age,
                                Transaction removal) {
  const TeamJobs jobs(catalogue, listed.team());
  ASSIGN_OR_RETURN(const Entry pointer, catalogue.Get(key));
  ASSIGN_OR_RETURN(const std::optional<StoredJob> job, jobs.FindUnlessGone(listed.id()));
  if (pointer.value != listed.id() || !job) return false;
  ASSIGN_OR_RETURN(const bool changed, ChangedWithin(catalogue, job->record, age));
  if (changed) return false;
  RETURN_IF_ERROR(jobs.Drop(
      listed.id(), removal.Expect(pointer).Expect(job->entry).Delete(key).MayUseReserve()));
  return catalogue.Commit(removal);
}

}  // namespace

absl::Status RunSweepTask(const Store& store, const Entry& task) {
  ASSIGN_OR_RETURN(const pb::Task owed, ParseEntry<pb::Task>(task));
  const std::string& id = owed.job_id();
  // In this order: a reader or backup that starts from here on sees this revision or a later one.
  ASSIGN_OR_RETURN(const std::optional<StoredJob> job,
                   TeamJobs(*store.catalogue, owed.team()).FindUnlessGone(id));
  ASSIGN_OR_RETURN(const std::vector<Entry> backups, store.catalogue->List(keys::kBackups, "", 1));
  if (store.files->IsPinned(id) || !backups.empty()) return absl::OkStatus();
  if (!job) {
    store.results->Drop(id + "/");
    // Whoever removes a job from a full disk wants room, and the results may hold much of it.
    if (!store.in_cluster() && !store.files->disk().Check().ok()) store.results->GiveUpSpace();
    RETURN_IF_ERROR(store.files->RemoveAll(id));
  } else {
    const bool has_shards = !job->record.revision().has_shards_dropped();
    store.results->Drop(id + "/", has_shards ? ResultPrefix(job->record) : "");
    RETURN_IF_ERROR(store.files->SweepMerged(job->record));
  }
  RETURN_IF_ERROR(SweepPartials(store, id, job ? &job->record : nullptr, kLifeOfPartials));
  return store.catalogue->Commit(Transaction().Expect(task).Delete(task.key).MayUseReserve())
      .status();
}

absl::Status FindOrphans(const Store& store) {
  // A job's record is older than its folder, so no folder listed here can be ahead of the records.
  ASSIGN_OR_RETURN(const FileStore::FileCounts folders, store.files->CountFilesOfJobs());
  std::map<std::string, pb::JobRecord> jobs;
  RETURN_IF_ERROR(store.catalogue->ForEach(keys::kJobs, [&](const Entry& entry) -> absl::Status {
    ASSIGN_OR_RETURN(pb::JobRecord job, ParseEntry<pb::JobRecord>(entry));
    jobs[job.id()].Swap(&job);
    return absl::OkStatus();
  }));
  for (const auto& [id, files] : folders) {
    const bool known = jobs.contains(id);
    pb::JobRecord& job = jobs[id];
    job.set_id(id);
    // Besides its shards, a revision has a manifest and a summary.
    if (known && (StateOf(job) != "done" || files <= job.revision().shards() + 2)) continue;
    ASSIGN_OR_RETURN(const Entry queued, store.catalogue->Get(keys::kSweeps + id));
    if (queued.exists()) continue;
    RETURN_IF_ERROR(
        store.catalogue->Commit(Transaction().Expect(queued).Put(queued.key, TaskFor(job)))
            .status());
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> DropIdleReplacements(Catalogue& catalogue, std::chrono::milliseconds age) {
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> all, ListReplacements(catalogue));
  int64_t dropped = 0;
  for (const pb::JobRecord& job : all) {
    ASSIGN_OR_RETURN(
        const bool gone,
        DropIfIdle(catalogue, job, keys::Replacement(job.team(), job.name()), age, {}));
    dropped += gone ? 1 : 0;
  }
  return dropped;
}

absl::StatusOr<int64_t> RemoveOldJobs(Catalogue& catalogue, std::chrono::milliseconds age) {
  ASSIGN_OR_RETURN(const auto all, TeamJobs(catalogue, "").Matching(JobsOfAllTeams()));
  BundleMembers members;
  int64_t removed = 0;
  for (const pb::JobRecord& job : all) {
    ASSIGN_OR_RETURN(const bool changed, ChangedWithin(catalogue, job, age));
    if (changed) continue;
    const TeamJobs team(catalogue, job.team());
    Transaction removal;
    RETURN_IF_ERROR(GuardMembership(team, removal));
    ASSIGN_OR_RETURN(const bool bundled, members.Contains(team, job.name(), removal));
    if (bundled) continue;
    ASSIGN_OR_RETURN(const Entry next, catalogue.Get(keys::Replacement(job.team(), job.name())));
    if (next.exists()) continue;
    removal.Expect(next);
    ASSIGN_OR_RETURN(const bool gone,
                     DropIfIdle(catalogue, job, keys::Name(job.team(), job.name()), age, removal));
    removed += gone ? 1 : 0;
  }
  return removed;
}

}  // namespace purlin
