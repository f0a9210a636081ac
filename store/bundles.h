// One team's bundles in the catalogue, and the jobs that a stored source stands for.
#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "proto/query.h"
#include "proto/wire.pb.h"
#include "store/jobs.h"

namespace purlin {

absl::StatusOr<pb::BundleRecord> FindBundle(const TeamJobs& jobs, const std::string& name);
// In order of name.
absl::StatusOr<std::vector<pb::BundleRecord>> ListBundles(const TeamJobs& jobs);
// The names of the jobs that are in any bundle.
absl::StatusOr<std::set<std::string>> BundledJobs(const TeamJobs& jobs);
// With ADD, a member that is there already takes the new weight, unless it is to keep its own.
absl::Status PutBundle(const TeamJobs& jobs, const pb::PutBundleRequest& request);
absl::Status RemoveBundle(const TeamJobs& jobs, const pb::RemoveBundleRequest& request);

// Adds to `transaction` that the job leaves its bundles, and that a bundle goes with its last job.
// True if it is in more bundles than the transaction has room for.
absl::StatusOr<bool> LeaveBundles(const TeamJobs& jobs, const std::string& job,
                                  Transaction& transaction);
// Makes `transaction` fail if, from now on, a job of the team joins a bundle or is removed.
absl::Status GuardMembership(const TeamJobs& jobs, Transaction& transaction);

// Tells which jobs are in a bundle, without listing a team's bundles again for each job. It is for
// one thread.
class BundleMembers {
 public:
  // Makes `transaction` fail if a job of the team joins a bundle after this answer. A job that has
  // just left its bundle may still count as a member.
  absl::StatusOr<bool> Contains(const TeamJobs& jobs, const std::string& job,
                                Transaction& transaction);

 private:
  struct Listing {
    int64_t version = 0;  // of keys::Membership, before the bundles were read
    std::chrono::steady_clock::time_point expiry;
    std::set<std::string> jobs;
  };
  std::map<std::string, Listing> teams_;
};

// The warning for a member whose job is gone, as an earlier release left it.
std::string DescribeMissingMember(const std::string& bundle, const std::string& job);

struct ResolvedSource {
  struct Member {
    std::string name;  // empty for a single job
    double weight = 1;
    pb::JobRecord job;  // it has a revision
  };
  std::vector<Member> members;  // at least one; for jobs:, in order of time
  std::vector<std::string> warnings;
};

// Refuses a local path. FailedPrecondition if a named job has not been merged yet.
absl::StatusOr<ResolvedSource> ResolveSource(const TeamJobs& jobs, const Source& source);

}  // namespace purlin
