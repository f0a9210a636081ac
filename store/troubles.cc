#include "store/troubles.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/strings.h"
#include "store/keys.h"
#include "store/live_workers.h"

namespace purlin {
namespace {

// How soon writes resume once there is room. A check costs little; the value is a judgement.
constexpr std::chrono::seconds kCheckInterval(1);

constexpr const char* kRemedyForShards =
    "Remove jobs with `purlin jobs remove`, or free or add space there. Agents keep their captures "
    "meanwhile, and the server resumes by itself.";
constexpr const char* kRemedyForResults =
    "Free or add space there, or lower --results-gb. The server resumes by itself.";
constexpr const char* kRemedyForEtcd =
    "Run `etcdctl compact` and `etcdctl defrag`, or raise --quota-backend-bytes, and then `etcdctl "
    "alarm disarm`. Start etcd with --auto-compaction-retention 1h. The servers resume by "
    "themselves.";
constexpr const char* kRemedyForBucket =
    "Bring the store back, or mend what it objects to. Agents keep their captures meanwhile, and "
    "the server resumes by itself.";
constexpr const char* kRemedyForOldWorker =
    "Upgrade the servers before any agent or client. Until then, new servers pass nothing to old "
    "workers, and --retain-shards drops nothing.";
constexpr const char* kRemedyForDamage =
    "Put the files back from a backup, or push the job again with --replace, or remove it.";

// What this server finds full. Asking also has the databases resume.
std::vector<Trouble> FindFullStorage(const Store& store) {
  const bool catalogue = IsOutOfSpace(store.catalogue->CheckRoom());
  const bool files = IsOutOfSpace(store.files->disk().Check());
  const bool results = store.results != nullptr && IsOutOfSpace(store.results->CheckRoom());
  std::vector<Trouble> full;
  const auto add = [&](std::string_view kind, std::string problem, const char* remedy) {
    full.push_back({std::string(kind), std::move(problem), remedy});
  };
  const auto disk = [](std::string_view role, const std::string& folder, std::string_view effect) {
    return StrCat("the disk of the ", role, " folder ", folder, " is full, so ", effect);
  };
  if (!store.in_cluster()) {
    if (catalogue || files || results) {
      add(Trouble::kDataDiskFull, disk("data", store.folder, "new data is refused"),
          kRemedyForShards);
    }
    return full;
  }
  if (results) {
    add(Trouble::kDataDiskFull, disk("data", store.folder, "reports are cached only in memory"),
        kRemedyForResults);
  }
  if (files) {
    add(Trouble::kSharedDiskFull, disk("shared", store.shared_folder, "new data is refused"),
        kRemedyForShards);
  }
  if (catalogue) {
    add(Trouble::kEtcdFull, "etcd has used up its space quota, so every change is refused",
        kRemedyForEtcd);
  }
  return full;
}

std::vector<Trouble> FindBucketFailure(const Store& store) {
  const absl::Status failure = store.files->store().LastFailure();
  if (failure.ok()) return {};
  return {{std::string(Trouble::kBucketFailing), MessageOf(failure), kRemedyForBucket}};
}

absl::StatusOr<std::vector<Trouble>> FindDamagedJobs(const Store& store) {
  ASSIGN_OR_RETURN(const std::vector<DamagedJob> jobs, store.damage->List());
  std::vector<Trouble> troubles;
  troubles.reserve(jobs.size());
  for (const DamagedJob& job : jobs) {
    troubles.push_back(
        {std::string(Trouble::kDamagedJob),
         StrCat("job '", job.name, "' of team ", job.team, " has ",
                Counted(std::ssize(job.problems), "damaged file"), ": ", ListSome(job.problems, 3)),
         kRemedyForDamage, job.team, job.name});
  }
  return troubles;
}

absl::StatusOr<std::vector<Trouble>> FindOldWorkers(const Store& store) {
  std::vector<Trouble> troubles;
  if (!store.in_cluster()) return troubles;
  ASSIGN_OR_RETURN(const std::vector<std::string> old, ListWorkersOfFirstRelease(*store.catalogue));
  if (old.empty()) return troubles;
  troubles.push_back({std::string(Trouble::kOldWorker),
                      StrCat("the cluster has ", Counted(std::ssize(old), "worker"),
                             " of the first release: ", ListSome(old, 8)),
                      kRemedyForOldWorker});
  return troubles;
}

bool HasKind(const std::vector<Trouble>& troubles, std::string_view kind) {
  return std::ranges::count(troubles, kind, &Trouble::kind) > 0;
}

}  // namespace

absl::StatusOr<std::vector<Trouble>> FindTroubles(const Store& store) {
  std::vector<Trouble> troubles = FindFullStorage(store);
  RETURN_IF_ERROR(store.catalogue->ForEach(keys::kFullDisks, [&](const Entry& entry) {
    const std::string kind = entry.key.substr(entry.key.rfind('/') + 1);
    const bool shared = kind == Trouble::kSharedDiskFull;
    if (!entry.key.starts_with(keys::FullDisks(store.opening_id)) &&
        !(shared && HasKind(troubles, kind))) {
      troubles.push_back({kind, entry.value, shared ? kRemedyForShards : kRemedyForResults});
    }
    return absl::OkStatus();
  }));
  for (Trouble& trouble : FindBucketFailure(store)) troubles.push_back(std::move(trouble));
  ASSIGN_OR_RETURN(const std::vector<Trouble> old, FindOldWorkers(store));
  troubles.insert(troubles.end(), old.begin(), old.end());
  ASSIGN_OR_RETURN(const std::vector<Trouble> damaged, FindDamagedJobs(store));
  troubles.insert(troubles.end(), damaged.begin(), damaged.end());
  return troubles;
}

TroubleWatch::TroubleWatch(const Store& store, std::string address,
                           std::function<void(const std::string&)> log)
    : store_(store), address_(std::move(address)), log_(std::move(log)) {
  looking_.emplace(kCheckInterval, [this] { Look(); });
}

void TroubleWatch::Look() {
  const std::vector<Trouble> full = FindFullStorage(store_);
  LogChanges(full, logged_full_);
  data_disk_full_ = HasKind(full, Trouble::kDataDiskFull);
  shared_disk_full_ = HasKind(full, Trouble::kSharedDiskFull);
  etcd_full_ = HasKind(full, Trouble::kEtcdFull);
  // What fails here is tried again at the next look.
  if (store_.in_cluster()) Publish(full).IgnoreError();
  const std::vector<Trouble> bucket = FindBucketFailure(store_);
  LogChanges(bucket, logged_bucket_);
  // Any request shows whether it is back, and an idle server would make none.
  if (!bucket.empty()) store_.files->store().StampOf("jobs/identity");
  if (const auto damaged = FindDamagedJobs(store_); damaged.ok())
    LogChanges(*damaged, logged_damage_);
  if (const auto old = FindOldWorkers(store_); old.ok()) LogChanges(*old, logged_old_workers_);
}

void TroubleWatch::LogChanges(const std::vector<Trouble>& troubles, Endings& logged) const {
  Endings now;
  for (const Trouble& trouble : troubles) {
    const std::string key = StrCat(trouble.kind, "/", trouble.team, "/", trouble.job);
    if (!logged.contains(key) && !now.contains(key))
      log_(StrCat("trouble: ", trouble.problem, ". ", trouble.remedy));
    now[key] = StrCat(
        "the trouble ", trouble.kind, " has ended",
        trouble.job.empty() ? "" : StrCat(" for job '", trouble.job, "' of team ", trouble.team));
  }
  for (const auto& [key, ending] : logged) {
    if (!now.contains(key)) log_(ending);
  }
  logged = std::move(now);
}

absl::Status TroubleWatch::Publish(const std::vector<Trouble>& full) {
  if (full.empty() && !published_) return absl::OkStatus();
  published_ = true;
  for (const std::string_view kind : {Trouble::kDataDiskFull, Trouble::kSharedDiskFull}) {
    ASSIGN_OR_RETURN(const Entry entry,
                     store_.catalogue->Get(StrCat(keys::FullDisks(store_.opening_id), kind)));
    const auto found = std::ranges::find(full, kind, &Trouble::kind);
    if (entry.exists() == (found != full.end())) continue;
    Transaction change;
    if (entry.exists()) {
      change.Delete(entry.key);
    } else {
      change.Put(entry.key, StrCat("on the server ", address_, ", ", found->problem));
    }
    RETURN_IF_ERROR(store_.catalogue->Commit(change).status());
  }
  published_ = !full.empty();
  return absl::OkStatus();
}

}  // namespace purlin
