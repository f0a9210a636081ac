// Accepts one regression of a series, or withdraws that.
#pragma once

#include "commands/query_context.h"
#include "store/jobs.h"

namespace purlin {

// `directory` shows the jobs of `jobs`. The error lists the job's regressions unless exactly one of
// them fits the request.
absl::Status AcceptRegression(const pb::AcceptJobRequest::Regression& wanted, bool accepted,
                              const TeamJobs& jobs, JobDirectory& directory, JobIndex& fleet);

}  // namespace purlin
