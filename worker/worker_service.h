// A worker: keeps shards, merges them in the background, and answers for stored jobs.
//
//   WorkerService service(store, {.build = "..."});
//   const std::unique_ptr<TeamWorker> worker = service.ForTeam("default");
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "commands/workers.h"
#include "store/store.h"
#include "worker/counters.h"
#include "worker/peer_scans.h"
#include "worker/quota_guard.h"
#include "worker/stored_answers.h"
#include "worker/task_runner.h"
#include "worker/worker_options.h"

namespace purlin {

class WorkerService : public Workers {
 public:
  WorkerService(const Store& store, const WorkerOptions& options);

  std::unique_ptr<TeamWorker> ForTeam(const std::string& team) override;
  absl::StatusOr<pb::Summary> ReadSummary(const pb::JobRecord& job) override;

  // For another worker of the cluster, as in peer_scans.h.
  absl::Status Scan(const std::string& team, Admission* admission, ScanCaller& caller);

  const WorkerCounters& counters() const { return counters_; }

 private:
  class Team;

  const Store& store_;
  const std::string build_;
  const std::chrono::milliseconds quiet_time_;
  std::atomic<int> uploads_left_;
  QuotaGuard quotas_{*store_.catalogue};
  WorkerCounters counters_;
  StoredAnswers answers_;
  TaskRunner tasks_;
};

}  // namespace purlin
