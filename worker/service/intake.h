// The steps of a push (proto/push_api.h) as changes to the store. Each is one transaction, so a
// crash leaves it done or not done, and each may be repeated.
#pragma once

#include "proto/push_api.h"
#include "store/jobs.h"
#include "store/store.h"

namespace purlin {

absl::StatusOr<pb::OpenJobResponse> OpenStoredJob(const Store& store, const TeamJobs& jobs,
                                                  const pb::OpenJobRequest& request);

// False if the job had the shard already.
absl::StatusOr<bool> KeepShard(const Store& store, const TeamJobs& jobs,
                               const pb::ShardHeader& header, const PushApi::NextBytes& next);

absl::Status SealEpoch(const TeamJobs& jobs, const pb::JobEpoch& target);

// Seals the job's open epoch and queues its merge. The caller writes the record.
void CloseEpoch(pb::JobRecord& job, Transaction& transaction);

}  // namespace purlin
