// How shards reach a worker, in this process or over gRPC. The calls are those of service.proto,
// made for one team. Each may be repeated, and any thread may make them.
#pragma once

#include "base/piece_reader.h"
#include "base/status.h"
#include "proto/messages.h"
#include "proto/wire.pb.h"

namespace purlin {

class PushApi {
 public:
  virtual ~PushApi() = default;

  // AlreadyExists if the name holds other data and the request does not say to add or replace.
  // Unavailable for an addition while the job's replacement is being sent.
  virtual absl::StatusOr<pb::OpenJobResponse> OpenJob(const pb::OpenJobRequest& request) = 0;

  // OK means that the shard survives any crash. Aborted means that its epoch has closed: open the
  // job again.
  virtual absl::Status PutShard(const pb::ShardHeader& header, const NextBytes& next) = 0;

  // Closes the epoch and queues its merge, or queues a failed merge again.
  virtual absl::Status SealJob(const pb::JobEpoch& target) = 0;

  // Waits for a few seconds at most. A failed merge is an error.
  virtual absl::StatusOr<pb::WaitJobResponse> WaitJob(const pb::JobEpoch& target) = 0;

  // Says that these ranks have nothing more to send.
  virtual absl::Status FinishRanks(const pb::FinishRanksRequest& request) = 0;
};

}  // namespace purlin
