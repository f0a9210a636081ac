#include "worker/service/clean_up.h"

#include <map>
#include <set>

#include "base/times.h"
#include "store/bundles.h"
#include "store/keys.h"
#include "worker/service/revisions.h"

namespace purlin {

absl::Status RunSweepTask(const Store& store, const Entry& task) {
  ASSIGN_OR_RETURN(const pb::Task owed, ParseEntry<pb::Task>(task));
  const std::string& id = owed.job_id();
  // In this order: a reader or backup that starts from here on sees this revision or a later one.
  const absl::StatusOr<StoredJob> job = TeamJobs(*store.catalogue, owed.team()).FindById(id);
  ASSIGN_OR_RETURN(const std::vector<Entry> backups, store.catalogue->List(keys::kBackups, "", 1));
  if (store.files->IsPinned(id) || !backups.empty()) return absl::OkStatus();
  if (absl::IsNotFound(job.status())) {
    RETURN_IF_ERROR(store.results->Drop(id + "/"));
    RETURN_IF_ERROR(store.files->RemoveAll(id));
  } else {
    RETURN_IF_ERROR(job.status());
    RETURN_IF_ERROR(store.results->Drop(id + "/", ResultPrefix(job->record)));
    RETURN_IF_ERROR(store.files->SweepMerged(job->record));
  }
  return store.catalogue->Commit(Transaction().Expect(task).Delete(task.key)).status();
}

absl::Status FindOrphans(const Store& store) {
  // A job's record is older than its folder, so no folder listed here can be ahead of the records.
  ASSIGN_OR_RETURN(const std::vector<std::string> folders, store.files->ListJobIds());
  std::map<std::string, pb::JobRecord> jobs;
  RETURN_IF_ERROR(store.catalogue->ForEach(keys::kJobs, [&](const Entry& entry) -> absl::Status {
    ASSIGN_OR_RETURN(pb::JobRecord job, ParseEntry<pb::JobRecord>(entry));
    jobs[job.id()].Swap(&job);
    return absl::OkStatus();
  }));
  for (const std::string& id : folders) {
    const bool known = jobs.contains(id);
    pb::JobRecord& job = jobs[id];
    job.set_id(id);
    ASSIGN_OR_RETURN(const std::vector<std::string> files, store.files->ListFiles(id));
    // Besides its shards, a revision has a manifest and a summary.
    if (known && (StateOf(job) != "done" || std::ssize(files) <= job.revision().shards() + 2))
      continue;
    ASSIGN_OR_RETURN(const Entry queued, store.catalogue->Get(keys::kSweeps + id));
    if (queued.exists()) continue;
    RETURN_IF_ERROR(
        store.catalogue->Commit(Transaction().Expect(queued).Put(queued.key, TaskFor(job)))
            .status());
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> RemoveOldJobs(Catalogue& catalogue, std::chrono::milliseconds age) {
  pb::JobFilter everything;
  everything.set_all_teams(true);
  ASSIGN_OR_RETURN(const auto all, TeamJobs(catalogue, "").Matching(everything));
  const int64_t oldest = NowMicros() - age.count() * 1000;
  std::map<std::string, std::set<std::string>> bundled;  // by team
  int64_t removed = 0;
  for (const pb::JobRecord& job : all) {
    if (job.created() >= oldest) continue;
    const TeamJobs jobs(catalogue, job.team());
    if (const auto [kept, is_new] = bundled.try_emplace(job.team()); is_new) {
      ASSIGN_OR_RETURN(const std::vector<pb::BundleRecord> bundles, ListBundles(jobs));
      for (const pb::BundleRecord& bundle : bundles) {
        for (const pb::BundleRecord::Member& member : bundle.members())
          kept->second.insert(member.job());
      }
    }
    if (bundled[job.team()].contains(job.name())) continue;
    // The name may have passed to a new job since it was listed.
    ASSIGN_OR_RETURN(const Entry name, catalogue.Get(keys::Name(job.team(), job.name())));
    ASSIGN_OR_RETURN(const Entry next, catalogue.Get(keys::Replacement(job.team(), job.name())));
    if (name.value != job.id() || next.exists()) continue;
    Transaction removal;
    RETURN_IF_ERROR(jobs.Drop(job.id(), removal.Expect(name).Expect(next).Delete(name.key)));
    ASSIGN_OR_RETURN(const bool committed, catalogue.Commit(removal));
    removed += committed ? 1 : 0;
  }
  return removed;
}

}  // namespace purlin
