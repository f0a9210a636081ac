// What a gateway needs of the workers behind it.
#pragma once

#include <memory>
#include <string>

#include "commands/worker_api.h"
#include "proto/push_api.h"

namespace purlin {

// All that a worker does for one team.
class TeamWorker : public WorkerApi, public PushApi {};

// The workers behind a server: the one in this process, or those of a cluster. Any thread may call
// it, and it must outlive what it returns.
class Workers {
 public:
  virtual ~Workers() = default;
  virtual std::unique_ptr<TeamWorker> ForTeam(const std::string& team) = 0;
  virtual absl::StatusOr<pb::Summary> ReadSummary(const pb::JobRecord& job) = 0;
};

}  // namespace purlin
