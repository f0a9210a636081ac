// Threads that do the folds, merges, sealings and sweeps that the catalogue lists, whoever put them
// there and when: a restart needs no other recovery. An exception fails only its task.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/random_id.h"
#include "proto/wire.pb.h"
#include "store/bundles.h"
#include "store/jobs.h"
#include "store/store.h"
#include "worker/counters.h"
#include "worker/range_watch.h"
#include "worker/sealer.h"
#include "worker/stored_summaries.h"
#include "worker/worker_options.h"

namespace purlin {

class TaskRunner {
 public:
  // Called with each new revision, for each of the reports that people ask for first.
  using StoreReport = std::function<void(const pb::JobRecord&, const std::string& analysis)>;

  TaskRunner(const Store& store, StoredSummaries& summaries, WorkerCounters& counters,
             const WorkerOptions& options, StoreReport store_report);
  // Finishes the tasks that are under way.
  ~TaskRunner();

  // There may be new tasks.
  void Wake();
  RangeWatch& ranges() { return ranges_; }
  // As PushApi::WaitJob.
  absl::StatusOr<pb::WaitJobResponse> Wait(const TeamJobs& jobs, const pb::JobEpoch& target,
                                           std::chrono::milliseconds timeout);

 private:
  using Clock = std::chrono::steady_clock;
  using Round = absl::StatusOr<bool> (TaskRunner::*)();

  // Calls `round` after each pause, sooner if `wakes`, and again at once if it returns true.
  void Loop(Round round, std::chrono::milliseconds pause, bool wakes);
  absl::StatusOr<bool> MergeRound();
  absl::StatusOr<bool> Merge(const std::string& key);
  absl::StatusOr<bool> FoldRound();
  absl::StatusOr<bool> WatchRound();
  absl::StatusOr<bool> SealRound();
  absl::StatusOr<bool> SweepRound();
  absl::StatusOr<bool> CleanUpRound();
  absl::StatusOr<bool> UpgradeRound();
  absl::StatusOr<bool> DropShardsRound();

  const Store& store_;
  StoredSummaries& summaries_;
  WorkerCounters& counters_;
  const WorkerOptions options_;
  const StoreReport store_report_;
  const std::string worker_id_ = RandomId();
  RangeWatch ranges_;
  // Each for its own thread.
  Sealer sealer_;
  std::map<std::pair<std::string, int64_t>, Clock::time_point> sweeps_seen_;  // by key and version
  std::optional<std::vector<pb::JobRecord>> outdated_;  // once they have been listed
  std::deque<pb::JobRecord> with_old_shards_;
  BundleMembers bundle_members_;

  std::mutex mutex_;  // guards the four below
  std::condition_variable changed_;
  int64_t changes_ = 0;
  bool stopping_ = false;
  // By the tasks' keys: whether those who wait for it must still do so.
  std::map<std::string, bool> merging_;

  std::vector<std::thread> threads_;
};

}  // namespace purlin
