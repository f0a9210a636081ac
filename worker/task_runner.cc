#include "worker/task_runner.h"

#include <algorithm>

#include "base/exceptions.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/strings.h"
#include "store/keys.h"
#include "store/live_workers.h"
#include "worker/clean_up.h"
#include "worker/dropped_shards.h"
#include "worker/partials.h"
#include "worker/revisions.h"

namespace purlin {
namespace {

// Returning memory to the system takes time, which by judgement pays only above this.
constexpr int kLargeJobShards = 1000;
// How soon a task is found that another process queued, or tried again if it failed.
constexpr std::chrono::milliseconds kPause(1000);
// The same for what a caller may be waiting on. Both are a judgement.
constexpr std::chrono::milliseconds kShortPause(200);
// By judgement, a push with --replace that has sent nothing for a day will not go on.
constexpr std::chrono::milliseconds kLifeOfIdleReplacement = std::chrono::hours(24);

// A smaller job's timeline is made in about the time that the page takes to load, and one of more
// ranks would get too little room for each to be worth keeping. By judgement.
bool DeservesTimelineInAdvance(const pb::Revision& revision) {
  return (revision.launches() >= 100'000 || revision.ranks() >= 100) && revision.ranks() <= 10'000;
}

bool IsForRemovedJob(Catalogue& catalogue, const Entry& entry) {
  const absl::StatusOr<pb::Task> task = ParseEntry<pb::Task>(entry);
  return task.ok() &&
         absl::IsNotFound(TeamJobs(catalogue, task->team()).FindById(task->job_id()).status());
}

}  // namespace

TaskRunner::TaskRunner(const Store& store, StoredSummaries& summaries, WorkerCounters& counters,
                       const WorkerOptions& options, StoreReport store_report)
    : store_(store),
      summaries_(summaries),
      counters_(counters),
      options_(options),
      store_report_(std::move(store_report)),
      ranges_(*store.catalogue),
      sealer_(*store.catalogue, options.quiet_time) {
  // One merge or fold can use every core. There are several so that a small job need not wait for a
  // large, and so that ranges of few ranks use the cores too.
  for (size_t i = 0; i < std::clamp<size_t>(ThreadCount() / 2, 2, 8); ++i) {
    threads_.emplace_back([this] { Loop(&TaskRunner::MergeRound, kPause, true); });
    threads_.emplace_back([this] { Loop(&TaskRunner::FoldRound, kPause, true); });
  }
  threads_.emplace_back([this] { Loop(&TaskRunner::WatchRound, kShortPause, false); });
  threads_.emplace_back([this] { Loop(&TaskRunner::SweepRound, kPause, false); });
  threads_.emplace_back([this] { Loop(&TaskRunner::SealRound, kPause / 2, false); });
  threads_.emplace_back(
      [this] { Loop(&TaskRunner::CleanUpRound, options_.clean_up_pause, false); });
  threads_.emplace_back([this] { Loop(&TaskRunner::UpgradeRound, kPause, false); });
  if (options_.shard_retention) {
    threads_.emplace_back(
        [this] { Loop(&TaskRunner::DropShardsRound, options_.clean_up_pause, false); });
  }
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
    bool again = false;
    const absl::Status status = CatchExceptions([&]() -> absl::Status {
      ASSIGN_OR_RETURN(again, (this->*round)());
      return absl::OkStatus();
    });
    // Memory may still be short. TroubleWatch logs a lack of space, once for all tasks.
    CatchExceptions([&] {
      if (!status.ok() && status.code() != last_logged.code() && !IsOutOfSpace(status))
        options_.log("a task failed and will be tried again: " + MessageOf(status));
      return absl::OkStatus();
    }).IgnoreError();
    last_logged = status;
    lock.lock();
    if (again) continue;
    changed_.wait_for(lock, pause,
                      [&] { return stopping_ || (wakes && status.ok() && changes_ != seen); });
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
    bool merged = false;
    first_error.Update(CatchExceptions([&]() -> absl::Status {
      ASSIGN_OR_RETURN(merged, Merge(task.key));
      return absl::OkStatus();
    }));
    lock.lock();
    merging_.erase(task.key);
    if (merged) {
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
  ASSIGN_OR_RETURN(const MergeOutcome outcome,
                   RunMergeTask(store_, task, worker_id_, options_.build,
                                {.counters = &counters_, .on_queued = [this] { Wake(); }}));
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
    if (job.revision().shards() > kLargeJobShards) ReturnFreedMemory();
    const absl::Status status = CatchExceptions([&] {
      store_report_(job, command);
      return absl::OkStatus();
    });
    if (!status.ok())
      options_.log(
          StrCat("`", command, "` of ", subject, " was not prepared: ", MessageOf(status)));
  };
  const auto let_waiters_go = [&] {
    std::unique_lock lock(mutex_);
    merging_[key] = false;
    lock.unlock();
    Wake();
  };
  // If the next revision is due already, nobody will read this one. Each report scans the whole
  // job, which is more than a late rank may cost, and too long to wait for in a large job.
  if (job.sealed_epoch() == job.revision().number() && !outcome.adds_little) {
    if (outcome.has_several_ranges) let_waiters_go();
    store_report("roofline");
    // The metrics take longer than all the rest, and nobody need wait for them.
    let_waiters_go();
    store_report("analyze");
    store_report("report");
    if (DeservesTimelineInAdvance(job.revision())) store_report("timeline");
  }
  ++counters_.merges_done;
  counters_.merge_microseconds += (Clock::now() - start) / std::chrono::microseconds(1);
  options_.log(StrCat(subject, " is at revision ", job.revision().number(), ", with ",
                      Counted(job.revision().ranks(), "rank")));
  return true;
}

absl::StatusOr<bool> TaskRunner::FoldRound() {
  // A claim keeps other threads of this worker off a task too.
  thread_local const std::string thread_id = RandomId();
  const TaskWorker worker = {thread_id, options_.build, &counters_};
  bool worked = false;
  RETURN_IF_ERROR(store_.catalogue->ForEach(keys::kFolds, [&](const Entry& task) -> absl::Status {
    if (const std::lock_guard lock(mutex_); stopping_) return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool folded, RunFoldTask(store_, task, worker));
    worked = worked || folded;
    return absl::OkStatus();
  }));
  return worked;
}

absl::StatusOr<bool> TaskRunner::WatchRound() {
  ASSIGN_OR_RETURN(const bool queued, ranges_.Round());
  if (queued) Wake();
  return false;
}

absl::StatusOr<bool> TaskRunner::SealRound() {
  ASSIGN_OR_RETURN(const bool sealed, sealer_.Round());
  if (sealed) Wake();
  return false;
}

absl::StatusOr<bool> TaskRunner::SweepRound() {
  absl::Status first_error;
  decltype(sweeps_seen_) still;
  // Room matters more than a reader elsewhere who is still busy with a job that has gone.
  const bool hurry = !store_.files->disk().Check().ok();
  RETURN_IF_ERROR(store_.catalogue->ForEach(keys::kSweeps, [&](const Entry& task) {
    const auto seen = sweeps_seen_.try_emplace({task.key, task.version}, Clock::now()).first;
    still.insert(*seen);
    const bool due = Clock::now() - seen->second >= options_.sweep_delay;
    if (due || (hurry && IsForRemovedJob(*store_.catalogue, task)))
      first_error.Update(CatchExceptions([&] { return RunSweepTask(store_, task); }));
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
  RETURN_IF_ERROR(SweepAllPartials(store_, kLifeOfPartials));
  RETURN_IF_ERROR(FindOrphans(store_));
  return false;
}

// One job at a time, newest first, so that stopping need not wait for all of them.
absl::StatusOr<bool> TaskRunner::UpgradeRound() {
  if (!outdated_) {
    ASSIGN_OR_RETURN(outdated_, ListOutdatedJobs(*store_.catalogue));
  }
  if (outdated_->empty()) return false;
  RETURN_IF_ERROR(store_.files->disk().Check());
  RETURN_IF_ERROR(store_.catalogue->CheckRoom());
  const pb::JobRecord& job = outdated_->back();
  const absl::Status status = CatchExceptions([&] { return summaries_.Upgrade(job); });
  if (IsOutOfSpace(status) || absl::IsUnavailable(status)) return status;
  // Whoever reads it next tries again.
  if (!status.ok()) {
    options_.log(absl::StrFormat("the summary of job '%s' of team %s was not made again: %s",
                                 job.name(), job.team(), MessageOf(status)));
  }
  outdated_->pop_back();
  return true;
}

// One job at a time too, since a summary may have to be made first.
absl::StatusOr<bool> TaskRunner::DropShardsRound() {
  if (with_old_shards_.empty()) {
    // Such a worker makes every summary that it reads again from the shards.
    ASSIGN_OR_RETURN(const auto earlier, ListWorkersOfFirstRelease(*store_.catalogue));
    if (!earlier.empty()) return false;
    ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> jobs,
                     ListJobsWithOldShards(*store_.catalogue, *options_.shard_retention));
    with_old_shards_.assign(jobs.begin(), jobs.end());
    return !jobs.empty();
  }
  const pb::JobRecord job = std::move(with_old_shards_.front());
  with_old_shards_.pop_front();
  const std::string subject = absl::StrFormat("job '%s' of team %s", job.name(), job.team());
  const absl::Status status = CatchExceptions([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const bool dropped, DropShards(store_, summaries_, bundle_members_, job));
    if (dropped) options_.log(StrCat("dropped the shards of ", subject, " for their age"));
    return absl::OkStatus();
  });
  if (absl::IsUnavailable(status)) {
    with_old_shards_.clear();
    return status;
  }
  if (!status.ok() && !IsOutOfSpace(status))
    options_.log(StrCat(subject, " keeps its old shards: ", MessageOf(status)));
  return !with_old_shards_.empty();
}

absl::StatusOr<pb::WaitJobResponse> TaskRunner::Wait(const TeamJobs& jobs,
                                                     const pb::JobEpoch& target,
                                                     std::chrono::milliseconds timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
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
