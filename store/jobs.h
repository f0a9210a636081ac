// One team's jobs in the catalogue: finding, listing and removing them. The worker makes and
// changes them (worker/), and serves their summaries (commands/worker_api.h).
//
//   const TeamJobs jobs(catalogue, "default");
//   ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> runs, jobs.WithLabel("series", "nightly"));
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/messages.h"
#include "proto/names.h"
#include "proto/wire.pb.h"
#include "store/catalogue.h"

namespace purlin {

// FailedPrecondition, with the reason, unless the job has a revision.
absl::Status CheckMerged(const pb::JobRecord& job);
// Of a job that has an `error`.
absl::Status MergeFailure(const pb::JobRecord& job);

// 0 if neither the settings nor the files say.
int ExpectedRanks(const pb::JobRecord& job);
// 0 until the job is merged.
int MissingRanks(const pb::JobRecord& job);

// Whether a merge is owed, or a push has opened the job, sent it a shard or sealed it within
// `time`.
absl::StatusOr<bool> ChangedWithin(Catalogue& catalogue, const pb::JobRecord& job,
                                   std::chrono::milliseconds time);

// The jobs that `push --replace` has begun and that have not taken their names yet, by team and
// name.
absl::StatusOr<std::vector<pb::JobRecord>> ListReplacements(Catalogue& catalogue);

// Those that have a job, in order of name. It costs one look-up for each.
absl::StatusOr<std::vector<std::string>> ListTeams(Catalogue& catalogue);

// A record, with the entry to expect when changing it.
struct StoredJob {
  Entry entry;
  pb::JobRecord record;
};

class TeamJobs {
 public:
  TeamJobs(Catalogue& catalogue, std::string team)
      : catalogue_(catalogue), team_(std::move(team)) {}

  Catalogue& catalogue() const { return catalogue_; }
  const std::string& team() const { return team_; }

  // NotFound if there is none.
  absl::StatusOr<StoredJob> Find(const std::string& name) const;
  absl::StatusOr<StoredJob> FindById(const std::string& id) const;
  // For work that is no longer owed once the job has been removed or replaced.
  absl::StatusOr<std::optional<StoredJob>> FindUnlessGone(const std::string& id) const;

  // In order of time, then name. Within a team, a label costs only the jobs that have it.
  absl::StatusOr<std::vector<pb::JobRecord>> WithLabel(const std::string& name,
                                                       const std::string& value) const;
  // Whoever passes on a filter with `all_teams` has checked that the caller is the admin.
  // Only this sets `before_acceptance`.
  absl::StatusOr<std::vector<pb::JobRecord>> Matching(const pb::JobFilter& filter) const;

  // An acceptance outlasts its job (acceptances.h), and can be withdrawn under the job's name.
  absl::Status Accept(const std::string& name, bool accepted) const;

  // The name goes at once, and with it the job's place in bundles; the files go when nobody reads
  // them. It works on a full disk.
  absl::Status Remove(const std::string& name) const;
  // Adds to `transaction` the removal of the job with this id, but not of the name pointing to it.
  absl::Status Drop(const std::string& id, Transaction& transaction) const;

 private:
  Catalogue& catalogue_;
  std::string team_;
};

// The value of a key in keys::kMerges, keys::kSweeps or keys::kQuiet.
std::string TaskFor(const pb::JobRecord& job);

}  // namespace purlin
