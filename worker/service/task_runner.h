// Threads that do the merges and sweeps that the catalogue lists, whoever put them there and when:
// a restart needs no other recovery.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "store/jobs.h"
#include "store/store.h"
#include "worker/service/counters.h"

namespace purlin {

using Log = std::function<void(const std::string& message)>;

class TaskRunner {
 public:
  // `merged` is called with each new revision, before those who wait for it are told.
  TaskRunner(const Store& store, WorkerCounters& counters, Log log,
             std::function<void(const pb::JobRecord&)> merged);
  // Finishes the tasks that are under way.
  ~TaskRunner();

  // There may be new tasks.
  void Wake();

  // As PushApi::WaitJob.
  absl::StatusOr<pb::WaitJobResponse> Wait(const TeamJobs& jobs, const pb::JobEpoch& target,
                                           std::chrono::milliseconds patience);

 private:
  // Calls `round` whenever there may be work, and again at once if it returns true.
  void Loop(const std::function<absl::StatusOr<bool>()>& round);
  absl::StatusOr<bool> MergeRound();
  absl::Status Merge(const std::string& key);
  absl::StatusOr<bool> SweepRound();

  const Store& store_;
  WorkerCounters& counters_;
  const Log log_;
  const std::function<void(const pb::JobRecord&)> merged_;

  std::mutex mutex_;  // guards the four below
  std::condition_variable changed_;
  int64_t changes_ = 0;
  bool stopping_ = false;
  std::set<std::string> merging_;  // the tasks' keys

  std::vector<std::thread> threads_;
};

}  // namespace purlin
