// Sending a job's shards to a server, for `push` and for the agent.
#pragma once

#include <vector>

#include "ingest/read_source.h"
#include "proto/push_api.h"
#include "shard/workload.h"

namespace purlin {

struct Delivery {
  pb::OpenJobRequest request;
  std::vector<ShardRef> shards;  // parallel to the request's files
};

// Lists the job's files with their digests. Aborted if one has changed since it was read.
absl::StatusOr<Delivery> PrepareDelivery(const JobShards& job, const LocalFiles& files,
                                         Progress* progress = nullptr);

// Opens the job and sends the shards that it lacks. After any failure it may be called again.
absl::StatusOr<pb::OpenJobResponse> SendShards(PushApi& server, const Delivery& delivery,
                                               Progress* progress = nullptr);

}  // namespace purlin
