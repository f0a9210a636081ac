// Accepting a job makes it the new normal of its series: earlier runs no longer count. That must
// stay so when the job goes, so the catalogue then keeps its labels and time, and listings mark the
// jobs before it (JobRecord.before_acceptance).
#pragma once

#include <span>

#include "store/jobs.h"

namespace purlin {

// For a job that `transaction` removes.
void KeepAcceptance(const pb::JobRecord& job, Transaction& transaction);

// For a `replacement` that takes the name of `old` in `transaction`, which already removes that.
// The replacement is accepted in its turn, unless that would also accept runs that nobody has.
absl::Status PassOnAcceptance(const TeamJobs& jobs, const pb::JobRecord& old,
                              pb::JobRecord& replacement, Transaction& transaction);

// Sets `before_acceptance` in the jobs that were listed for `filter`.
absl::Status MarkRunsBeforeAcceptance(const TeamJobs& jobs, const pb::JobFilter& filter,
                                      std::span<pb::JobRecord> listed);

}  // namespace purlin
