// One team's bundles in the catalogue, and the jobs that a stored source stands for.
#pragma once

#include <string>
#include <vector>

#include "proto/query.h"
#include "proto/wire.pb.h"
#include "store/jobs.h"

namespace purlin {

absl::StatusOr<pb::BundleRecord> FindBundle(const TeamJobs& jobs, const std::string& name);
// In order of name.
absl::StatusOr<std::vector<pb::BundleRecord>> ListBundles(const TeamJobs& jobs);
// With ADD, a member that is there already takes the new weight, unless it is to keep its own.
absl::Status PutBundle(const TeamJobs& jobs, const pb::PutBundleRequest& request);
absl::Status RemoveBundle(const TeamJobs& jobs, const pb::RemoveBundleRequest& request);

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
