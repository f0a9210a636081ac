// The steps of a push (proto/push_api.h) as changes to the store. Each is one transaction, so a
// crash leaves it done or not done, and each may be repeated.
#pragma once

#include <chrono>

#include "proto/push_api.h"
#include "store/jobs.h"
#include "store/store.h"
#include "worker/quota_guard.h"

namespace purlin {

// An addition waits for a replacement that is being sent, and drops one that has been quiet for
// `quiet_time`.
absl::StatusOr<pb::OpenJobResponse> OpenStoredJob(const Store& store, const TeamJobs& jobs,
                                                  const pb::OpenJobRequest& request,
                                                  std::chrono::milliseconds quiet_time,
                                                  QuotaGuard* quotas = nullptr);

// False if the job had the shard already.
absl::StatusOr<bool> KeepShard(const Store& store, const TeamJobs& jobs,
                               const pb::ShardHeader& header, const NextBytes& next);

absl::Status SealEpoch(const TeamJobs& jobs, const pb::JobEpoch& target);

// Seals the job's open epoch and queues its merge. The caller writes the record.
void CloseEpoch(pb::JobRecord& job, Transaction& transaction);

}  // namespace purlin
