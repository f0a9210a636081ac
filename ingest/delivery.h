// Sending a job's shards to a server, for `push` and for the agent.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "proto/push_api.h"
#include "proto/workload.h"

namespace purlin {

struct Delivery {
  pb::OpenJobRequest request;
  std::vector<ShardRef> shards;  // parallel to the request's files
};

// Lists the job's files with their digests. `locations` is that job's LocalWorkload::files.
absl::StatusOr<Delivery> PrepareDelivery(const JobShards& job,
                                         const std::map<std::string, std::string>& locations,
                                         Progress* progress = nullptr);

// Opens the job and sends the shards that it lacks. After any failure it may be called again.
absl::StatusOr<pb::OpenJobResponse> SendShards(PushApi& server, const Delivery& delivery,
                                               Progress* progress = nullptr);

}  // namespace purlin
