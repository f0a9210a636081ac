// Accepting a job makes it the new normal of its series: earlier runs no longer count. That must
// stay so when the job goes, so the catalogue then keeps its labels and time, and listings mark the
// jobs before it (JobRecord.before_acceptance).
//
// A single regression can be accepted too, which leaves the others of its series open. Those are
// kept by series, whatever becomes of their jobs.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "store/jobs.h"

namespace purlin {

// For a job that `transaction` removes.
void KeepAcceptance(const pb::JobRecord& job, Transaction& transaction);

// For a `replacement` that takes the name of `old` in `transaction`, which already removes that.
// The replacement is accepted in its turn, unless that would also accept runs that nobody has.
absl::Status PassOnAcceptance(const TeamJobs& jobs, const pb::JobRecord& old,
                              pb::JobRecord& replacement, Transaction& transaction);

// Of every series of the team.
absl::StatusOr<std::vector<pb::AcceptedRegression>> ListAcceptedRegressions(const TeamJobs& jobs);
// `change` is called again if somebody else gets in between.
absl::Status ChangeAcceptedRegressions(
    const TeamJobs& jobs, const std::string& series,
    const std::function<void(std::vector<pb::AcceptedRegression>&)>& change);

// Sets `before_acceptance` and `accepted_regressions` in the jobs that were listed for `filter`,
// which are in order of time.
absl::Status MarkRunsBeforeAcceptance(const TeamJobs& jobs, const pb::JobFilter& filter,
                                      std::span<pb::JobRecord> listed);

}  // namespace purlin
