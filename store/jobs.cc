#include "store/jobs.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/times.h"
#include "proto/sampled_ranks.h"
#include "store/acceptances.h"
#include "store/bundles.h"
#include "store/keys.h"

namespace purlin {
namespace {

void SortByTime(std::vector<pb::JobRecord>& jobs) {
  std::ranges::sort(jobs, {}, [](const pb::JobRecord& job) {
    return std::tuple<int64_t, const std::string&, const std::string&>(job.settings().time(),
                                                                       job.name(), job.team());
  });
}

absl::StatusOr<std::vector<pb::JobRecord>> ListBelow(Catalogue& catalogue,
                                                     const std::string& prefix) {
  std::vector<pb::JobRecord> jobs;
  RETURN_IF_ERROR(catalogue.ForEach(prefix, [&](const Entry& entry) -> absl::Status {
    ASSIGN_OR_RETURN(pb::JobRecord job, ParseEntry<pb::JobRecord>(entry));
    if (!job.replacement()) jobs.push_back(std::move(job));
    return absl::OkStatus();
  }));
  SortByTime(jobs);
  return jobs;
}

absl::Status NoSuchJob(const std::string& name) {
  return NotFound(
      "there is no job named '%s' in this team; `purlin jobs` lists the jobs, and an admin chooses "
      "the team with --team",
      name);
}

}  // namespace

absl::Status CheckMerged(const pb::JobRecord& job) {
  if (job.has_revision()) return absl::OkStatus();
  if (!job.error().empty()) return MergeFailure(job);
  if (job.open()) {
    return FailedPrecondition(
        "job '%s' is still open; it is merged when its last rank has come, or for an agents' job "
        "after the server's --quiet-time",
        job.name());
  }
  return FailedPrecondition("job '%s' is still %s; `purlin push --wait` returns when it is ready",
                            job.name(), StateOf(job));
}

absl::Status MergeFailure(const pb::JobRecord& job) {
  return FailedPrecondition("job '%s' could not be merged: %s", job.name(), job.error());
}

int ExpectedRanks(const pb::JobRecord& job) {
  return std::max(job.settings().expected_ranks(), job.revision().expected_ranks());
}

int MissingRanks(const pb::JobRecord& job) {
  const int recorded = ExpectedRanks(job) - RanksLeftOut(job.settings(), ExpectedRanks(job));
  return job.has_revision() ? std::max(0, recorded - job.revision().ranks()) : 0;
}

absl::StatusOr<bool> ChangedWithin(Catalogue& catalogue, const pb::JobRecord& job,
                                   std::chrono::milliseconds time) {
  const int64_t since = NowMicros() - InMicros(time);
  if (StateOf(job) == "merging" || std::max(job.created(), job.changed()) > since) return true;
  if (!job.open()) return false;
  // A shard's arrival leaves the record alone, so that uploads do not disturb one another.
  bool arrived = false;
  RETURN_IF_ERROR(
      catalogue.ForEach(keys::Shards(job.id()), [&](const Entry& entry) -> absl::Status {
        ASSIGN_OR_RETURN(const pb::ShardRecord shard, ParseEntry<pb::ShardRecord>(entry));
        arrived |= shard.stored() > since;
        return absl::OkStatus();
      }));
  return arrived;
}

absl::StatusOr<std::vector<pb::JobRecord>> ListReplacements(Catalogue& catalogue) {
  std::vector<pb::JobRecord> jobs;
  RETURN_IF_ERROR(catalogue.ForEach(keys::kReplacements, [&](const Entry& entry) -> absl::Status {
    const TeamJobs team(catalogue, std::string(Split(entry.key, '/')[1]));
    ASSIGN_OR_RETURN(std::optional<StoredJob> job, team.FindUnlessGone(entry.value));
    if (job && job->record.replacement()) jobs.push_back(std::move(job->record));
    return absl::OkStatus();
  }));
  return jobs;
}

absl::StatusOr<std::vector<std::string>> ListTeams(Catalogue& catalogue) {
  std::set<std::string> teams;
  for (std::string after;;) {
    ASSIGN_OR_RETURN(const std::vector<Entry> next, catalogue.List(keys::kJobs, after, 1));
    if (next.empty()) return std::vector<std::string>(teams.begin(), teams.end());
    after = EndOfPrefix(keys::Job(*teams.emplace(Split(next[0].key, '/')[1]).first, ""));
  }
}

absl::StatusOr<StoredJob> TeamJobs::Find(const std::string& name) const {
  // A replacement may move the name between the two reads.
  for (int64_t tried = 0;;) {
    ASSIGN_OR_RETURN(const Entry pointer, catalogue_.Get(keys::Name(team_, name)));
    if (!pointer.exists()) return NoSuchJob(name);
    if (pointer.version == tried) return DataLoss("the record of job '%s' is missing", name);
    tried = pointer.version;
    ASSIGN_OR_RETURN(std::optional<StoredJob> job, FindUnlessGone(pointer.value));
    if (job) return *std::move(job);
  }
}

absl::StatusOr<StoredJob> TeamJobs::FindById(const std::string& id) const {
  ASSIGN_OR_RETURN(std::optional<StoredJob> job, FindUnlessGone(id));
  if (!job) return NotFound("the job has been removed or replaced");
  return *std::move(job);
}

absl::StatusOr<std::optional<StoredJob>> TeamJobs::FindUnlessGone(const std::string& id) const {
  ASSIGN_OR_RETURN(Entry entry, catalogue_.Get(keys::Job(team_, id)));
  if (!entry.exists()) return std::nullopt;
  ASSIGN_OR_RETURN(pb::JobRecord record, ParseEntry<pb::JobRecord>(entry));
  return StoredJob{std::move(entry), std::move(record)};
}

absl::StatusOr<std::vector<pb::JobRecord>> TeamJobs::WithLabel(const std::string& name,
                                                               const std::string& value) const {
  pb::Property label;
  label.set_name(name);
  label.set_value(value);
  const std::string prefix = keys::Label(team_, label, "");
  std::vector<pb::JobRecord> jobs;
  RETURN_IF_ERROR(catalogue_.ForEach(prefix, [&](const Entry& entry) -> absl::Status {
    absl::StatusOr<StoredJob> job = FindById(entry.key.substr(prefix.size()));
    // The entry holds the job's name, which may have just passed to a replacement.
    if (absl::IsNotFound(job.status())) job = Find(entry.value);
    if (!job.ok()) return absl::IsNotFound(job.status()) ? absl::OkStatus() : job.status();
    if (!job->record.replacement() &&
        FindProperty(job->record.settings().labels(), name) == value) {
      jobs.push_back(std::move(job->record));
    }
    return absl::OkStatus();
  }));
  SortByTime(jobs);
  std::set<std::string> names;
  std::erase_if(jobs, [&](const pb::JobRecord& job) { return !names.insert(job.name()).second; });
  return jobs;
}

absl::StatusOr<std::vector<pb::JobRecord>> TeamJobs::Matching(const pb::JobFilter& filter) const {
  std::vector<pb::JobRecord> jobs;
  if (filter.all_teams()) {
    ASSIGN_OR_RETURN(jobs, ListBelow(catalogue_, keys::kJobs));
  } else if (filter.has_name()) {
    absl::StatusOr<StoredJob> job = Find(filter.name());
    if (!absl::IsNotFound(job.status())) RETURN_IF_ERROR(job.status());
    if (job.ok()) jobs.push_back(std::move(job->record));
  } else if (!filter.labels().empty()) {
    ASSIGN_OR_RETURN(jobs, WithLabel(filter.labels(0).name(), filter.labels(0).value()));
  } else {
    ASSIGN_OR_RETURN(jobs, ListBelow(catalogue_, keys::Job(team_, "")));
  }
  std::erase_if(jobs, [&](const pb::JobRecord& job) {
    return (filter.has_name() && job.name() != filter.name()) ||
           std::ranges::any_of(filter.labels(), [&](const pb::Property& label) {
             return FindProperty(job.settings().labels(), label.name()) != label.value();
           });
  });
  // Read second, so that an accepted job that is being removed shows in at least one of the two.
  RETURN_IF_ERROR(MarkRunsBeforeAcceptance(*this, filter, jobs));
  return jobs;
}

absl::Status TeamJobs::Accept(const std::string& name, bool accepted) const {
  return catalogue_.Update([&](Transaction& transaction) -> absl::Status {
    absl::StatusOr<StoredJob> job = Find(name);
    if (!accepted) {
      const std::string kept = keys::Acceptances(team_, name);
      ASSIGN_OR_RETURN(const std::vector<Entry> earlier, catalogue_.List(kept, "", 1));
      transaction.DeletePrefix(kept);
      if (!earlier.empty() && absl::IsNotFound(job.status())) return absl::OkStatus();
    }
    RETURN_IF_ERROR(job.status());
    job->record.set_accepted(accepted);
    transaction.Expect(job->entry).Put(job->entry.key, job->record.SerializeAsString());
    return absl::OkStatus();
  });
}

absl::Status TeamJobs::Remove(const std::string& name) const {
  bool in_more_bundles = false;
  RETURN_IF_ERROR(catalogue_.Update([&](Transaction& transaction) -> absl::Status {
    for (const std::string& key : {keys::Name(team_, name), keys::Replacement(team_, name)}) {
      ASSIGN_OR_RETURN(const Entry pointer, catalogue_.Get(key));
      transaction.Expect(pointer).Delete(key);
      if (pointer.exists()) {
        RETURN_IF_ERROR(Drop(pointer.value, transaction));
      } else if (key == keys::Name(team_, name)) {
        return NoSuchJob(name);
      }
    }
    ASSIGN_OR_RETURN(in_more_bundles, LeaveBundles(*this, name, transaction.MayUseReserve()));
    return absl::OkStatus();
  }));
  // Until their turn comes, these bundles answer without the job, and warn of it.
  while (in_more_bundles) {
    RETURN_IF_ERROR(catalogue_.Update([&](Transaction& transaction) -> absl::Status {
      ASSIGN_OR_RETURN(const Entry pointer, catalogue_.Get(keys::Name(team_, name)));
      in_more_bundles = false;
      if (pointer.exists()) return absl::OkStatus();
      transaction.Expect(pointer).MayUseReserve();
      ASSIGN_OR_RETURN(in_more_bundles, LeaveBundles(*this, name, transaction));
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::Status TeamJobs::Drop(const std::string& id, Transaction& transaction) const {
  ASSIGN_OR_RETURN(const std::optional<StoredJob> job, FindUnlessGone(id));
  if (!job) return absl::OkStatus();
  for (const pb::Property& label : job->record.settings().labels()) {
    transaction.Delete(keys::Label(team_, label, id));
  }
  KeepAcceptance(job->record, transaction);
  transaction.Expect(job->entry)
      .Delete(job->entry.key)
      .Delete(keys::kMerges + id)
      .Delete(keys::kQuiet + id)
      .DeletePrefix(keys::FinishedRanks(id))
      .DeletePrefix(keys::OfferedTraces(id))
      .DeletePrefix(keys::Shards(id))
      .Put(keys::kSweeps + id, TaskFor(job->record));
  return absl::OkStatus();
}

std::string TaskFor(const pb::JobRecord& job) {
  pb::Task task;
  task.set_team(job.team());
  task.set_job_id(job.id());
  return task.SerializeAsString();
}

}  // namespace purlin
