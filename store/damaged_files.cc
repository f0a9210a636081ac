#include "store/damaged_files.h"

#include <utility>

#include "base/strings.h"
#include "base/utf8.h"
#include "store/jobs.h"
#include "store/keys.h"

namespace purlin {

bool DamagedFiles::Check(const std::string& team, const std::string& id, const std::string& file) {
  const absl::Status status = files_.Check(id, file);
  if (!absl::IsDataLoss(status)) return status.ok();
  const std::string key = keys::Damage(team, id) + file;
  {
    const std::lock_guard lock(pending_mutex_);
    pending_[key] = ToValidUtf8(MessageOf(status));
  }
  RecordPending();
  return false;
}

std::map<std::string, std::string> DamagedFiles::RecordPending() {
  const std::lock_guard lock(pending_mutex_);
  while (!pending_.empty()) {
    const auto& [key, problem] = *pending_.begin();
    const absl::StatusOr<Entry> known = catalogue_.Get(key);
    if (!known.ok()) break;
    if (!known->exists() && !catalogue_.Commit(Transaction().Put(key, problem)).ok()) break;
    pending_.erase(pending_.begin());
  }
  return pending_;
}

absl::Status DamagedFiles::CheckAgain(const pb::JobRecord& job, const std::string& file) const {
  if (JobFiles::EpochOf(file) <= job.revision().number()) {
    const auto needed = files_.FilesOfRevision(job);
    if (needed.ok() && !needed->contains(file)) return absl::OkStatus();
    if (absl::IsUnavailable(needed.status())) return needed.status();
  }
  return files_.Check(job.id(), file);
}

absl::StatusOr<std::vector<DamagedJob>> DamagedFiles::List() {
  std::map<std::string, Entry> entries;
  for (const auto& [key, problem] : RecordPending()) entries[key] = {key, problem};
  RETURN_IF_ERROR(catalogue_.ForEach(keys::kDamage, [&](const Entry& entry) {
    entries[entry.key] = entry;
    return absl::OkStatus();
  }));

  const std::lock_guard lock(last_checks_mutex_);
  std::map<std::string, LastCheck> verdicts;
  std::vector<DamagedJob> jobs;
  std::optional<StoredJob> job;
  std::string id;
  std::string listed_id;
  for (const auto& [key, entry] : entries) {
    const auto parts = Split(key, '/');
    if (parts.size() != 4) continue;
    const std::string file(parts[3]);
    if (std::exchange(id, parts[2]) != parts[2]) {
      ASSIGN_OR_RETURN(job, TeamJobs(catalogue_, std::string(parts[1])).FindUnlessGone(id));
    }

    LastCheck& check = verdicts[key] = {.damaged = false};
    if (job) {
      check = {files_.StampOf(id, file), job->record.revision().stem()};
      const auto last = last_checks_.find(key);
      const bool same = last != last_checks_.end() && last->second.damaged &&
                        last->second.settled && last->second.stamp == check.stamp &&
                        last->second.stem == check.stem;
      const absl::Status status = same ? absl::OkStatus() : CheckAgain(job->record, file);
      check.damaged = same || !status.ok();
      check.settled = !absl::IsUnavailable(status);
    }
    if (check.damaged) {
      if (std::exchange(listed_id, id) != id)
        jobs.push_back({job->record.team(), job->record.name()});
      jobs.back().problems.push_back(entry.value);
    } else if (entry.exists()) {
      // Or else at the next listing.
      catalogue_.Commit(Transaction().Expect(entry).Delete(key)).IgnoreError();
    } else {
      const std::lock_guard guard(pending_mutex_);
      pending_.erase(key);
    }
  }
  last_checks_ = std::move(verdicts);
  return jobs;
}

}  // namespace purlin
