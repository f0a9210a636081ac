#include "worker/service/task_runner.h"

#include <algorithm>

#include "base/memory.h"
#include "base/parallel.h"
#include "base/strings.h"
#include "store/keys.h"
#include "worker/service/clean_up.h"
#include "worker/service/revisions.h"

namespace purlin {
namespace {

constexpr int kShardsOfALargeJob = 1000;
// How soon a task is found that another process queued, or tried again if it failed.
constexpr std::chrono::milliseconds kPause(1000);
constexpr std::chrono::milliseconds kShortPause(200);
constexpr std::chrono::milliseconds kLifeOfIdleReplacement = std::chrono::hours(24);

}  // namespace

TaskRunner::TaskRunner(const Store& store, WorkerCounters& counters, const WorkerOptions& options,
                       StoreReport store_report)
    : store_(store),
      counters_(counters),
      options_(options),
      store_report_(std::move(store_report)),
      sealer_(*store.catalogue, options.quiet_time) {
  // One merge can use every core. There are several so that a small job need not wait for a large.
  for (size_t i = 0; i < std::clamp<size_t>(ThreadCount() / 2, 2, 8); ++i) {
    threads_.emplace_back([this] { Loop(&TaskRunner::MergeRound, kPause, true); });
  }
  threads_.emplace_back([this] { Loop(&TaskRunner::SweepRound, kPause, false); });
  threads_.emplace_back([this] { Loop(&TaskRunner::SealRound, kPause / 2, false); });
  threads_.emplace_back(
      [this] { Loop(&TaskRunner::CleanUpRound, options_.clean_up_pause, false); });
}

TaskRunner::~TaskRunner() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void TaskRunner::Wake() {
  const std::lock_guard lock(mutex_);
  ++changes_;
  changed_.notify_all();
}

void TaskRunner::Loop(Round round, std::chrono::milliseconds pause, bool wakes) {
  absl::Status last_logged;
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const int64_t seen = changes_;
    lock.unlock();
    const absl::StatusOr<bool> again = (this->*round)();
    if (!again.ok() && again.status().code() != last_logged.code()) {
      options_.log("a task failed and will be tried again: " + MessageOf(again.status()));
    }
    last_logged = again.status();
    lock.lock();
    if (again.value_or(false)) continue;
    changed_.wait_for(lock, pause,
                      [&] { return stopping_ || (wakes && again.ok() && changes_ != seen); });
  }
}

absl::StatusOr<bool> TaskRunner::MergeRound() {
  bool worked = false;
  absl::Status first_error;
  // The whole list in turn, so that no job waits for ever.
  RETURN_IF_ERROR(store_.catalogue->ForEach(keys::kMerges, [&](const Entry& task) {
    std::unique_lock lock(mutex_);
    if (stopping_ || !merging_.emplace(task.key, true).second) return absl::OkStatus();
    lock.unlock();
    const absl::StatusOr<bool> merged = Merge(task.key);
    first_error.Update(merged.status());
    lock.lock();
    merging_.erase(task.key);
    if (merged.value_or(false)) {
      worked = true;
      ++changes_;
      changed_.notify_all();
    }
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(first_error);
  return worked;
}

absl::StatusOr<bool> TaskRunner::Merge(const std::string& key) {
  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(const Entry task, store_.catalogue->Get(key));
  if (!task.exists()) return false;
  ASSIGN_OR_RETURN(const MergeOutcome outcome, RunMergeTask(store_, task, worker_id_));
  if (!outcome.job) return outcome.worked;
  const pb::JobRecord& job = *outcome.job;
  const std::string subject = absl::StrFormat("job '%s' of team %s", job.name(), job.team());
  if (!job.error().empty()) {
    ++counters_.merges_failed;
    options_.log(StrCat(subject, " could not be merged: ", job.error()));
    return true;
  }
  const auto store_report = [&](const char* command) {
    // What one step freed lies in pieces that the next cannot use.
    if (job.revision().shards() > kShardsOfALargeJob) ReturnFreedMemory();
    store_report_(job, command);
  };
  // If the next revision is due already, nobody will read this one.
  if (job.sealed_epoch() == job.revision().number()) {
    store_report("roofline");
    // The metrics take longer than all the rest, and nobody need wait for them.
    std::unique_lock lock(mutex_);
    merging_[key] = false;
    lock.unlock();
    Wake();
    store_report("analyze");
    store_report("report");
  }
  ++counters_.merges_done;
  counters_.merge_microseconds += (Clock::now() - start) / std::chrono::microseconds(1);
  options_.log(StrCat(subject, " is at revision ", job.revision().number(), ", with ",
                      Counted(job.revision().ranks(), "rank")));
  return true;
}

absl::StatusOr<bool> TaskRunner::SealRound() {
  ASSIGN_OR_RETURN(const bool sealed, sealer_.Round());
  if (sealed) Wake();
  return false;
}

absl::StatusOr<bool> TaskRunner::SweepRound() {
  absl::Status first_error;
  decltype(sweeps_seen_) still;
  RETURN_IF_ERROR(store_.catalogue->ForEach(keys::kSweeps, [&](const Entry& task) {
    const auto seen = sweeps_seen_.try_emplace({task.key, task.version}, Clock::now()).first;
    still.insert(*seen);
    if (Clock::now() - seen->second >= options_.sweep_delay)
      first_error.Update(RunSweepTask(store_, task));
    return absl::OkStatus();
  }));
  sweeps_seen_ = std::move(still);
  RETURN_IF_ERROR(first_error);
  return false;
}

absl::StatusOr<bool> TaskRunner::CleanUpRound() {
  const auto idle =
      std::min(kLifeOfIdleReplacement, options_.retention.value_or(kLifeOfIdleReplacement));
  ASSIGN_OR_RETURN(const int64_t dropped, DropIdleReplacements(*store_.catalogue, idle));
  if (dropped > 0) options_.log("dropped " + Counted(dropped, "unfinished replacement"));
  if (options_.retention) {
    ASSIGN_OR_RETURN(const int64_t removed, RemoveOldJobs(*store_.catalogue, *options_.retention));
    if (removed > 0) options_.log(StrCat("removed ", Counted(removed, "job"), " for their age"));
  }
  RETURN_IF_ERROR(FindOrphans(store_));
  return false;
}

absl::StatusOr<pb::WaitJobResponse> TaskRunner::Wait(const TeamJobs& jobs,
                                                     const pb::JobEpoch& target,
                                                     std::chrono::milliseconds patience) {
  const Clock::time_point deadline = Clock::now() + patience;
  pb::WaitJobResponse response;
  std::unique_lock lock(mutex_);
  for (;;) {
    const int64_t seen = changes_;
    lock.unlock();
    ASSIGN_OR_RETURN(StoredJob stored, jobs.FindById(target.job_id()));
    const pb::JobRecord& job = *response.mutable_job() = std::move(stored.record);
    response.set_merged(job.revision().number() >= target.epoch());
    if (!response.merged() && !job.error().empty()) return MergeFailure(job);
    lock.lock();
    if (const auto task = merging_.find(keys::kMerges + job.id());
        task != merging_.end() && task->second && job.revision().number() == job.sealed_epoch()) {
      response.set_merged(false);  // its roofline is being made
    }
    if (response.merged() || stopping_ || Clock::now() >= deadline) return response;
    // Another worker's merge wakes nobody here.
    changed_.wait_for(lock, kShortPause, [&] { return stopping_ || changes_ != seen; });
  }
}

}  // namespace purlin
