#include "worker/service/task_runner.h"

#include <algorithm>
#include <utility>

#include "base/parallel.h"
#include "store/keys.h"
#include "worker/service/revisions.h"

namespace purlin {
namespace {

using Clock = std::chrono::steady_clock;

// How soon a task is tried again if it failed, or if its job was being read.
constexpr std::chrono::seconds kPause(2);

}  // namespace

TaskRunner::TaskRunner(const Store& store, WorkerCounters& counters, Log log,
                       std::function<void(const pb::JobRecord&)> merged)
    : store_(store), counters_(counters), log_(std::move(log)), merged_(std::move(merged)) {
  // One merge can use every core. There are several so that a small job need not wait for a large.
  for (size_t i = 0; i < std::clamp<size_t>(ThreadCount() / 2, 2, 8); ++i) {
    threads_.emplace_back([this] { Loop([this] { return MergeRound(); }); });
  }
  threads_.emplace_back([this] { Loop([this] { return SweepRound(); }); });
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

void TaskRunner::Loop(const std::function<absl::StatusOr<bool>()>& round) {
  absl::Status last_logged;
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const int64_t seen = changes_;
    lock.unlock();
    const absl::StatusOr<bool> again = round();
    if (!again.ok() && again.status() != last_logged) {
      log_("a task failed and will be tried again: " + MessageOf(again.status()));
    }
    last_logged = again.status();
    lock.lock();
    if (again.value_or(false)) continue;
    changed_.wait_for(lock, kPause, [&] { return stopping_ || (again.ok() && changes_ != seen); });
  }
}

absl::StatusOr<bool> TaskRunner::MergeRound() {
  bool worked = false;
  absl::Status first_error;
  // The whole list in turn, so that no job waits for ever.
  RETURN_IF_ERROR(store_.catalogue->ForEach(keys::kMerges, [&](const Entry& task) {
    std::unique_lock lock(mutex_);
    if (stopping_ || !merging_.insert(task.key).second) return absl::OkStatus();
    lock.unlock();
    first_error.Update(Merge(task.key));
    worked = true;
    lock.lock();
    merging_.erase(task.key);
    ++changes_;
    changed_.notify_all();
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(first_error);
  return worked;
}

absl::Status TaskRunner::Merge(const std::string& key) {
  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(const Entry task, store_.catalogue->Get(key));
  if (!task.exists()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::optional<pb::JobRecord> job, RunMergeTask(store_, task));
  if (!job) return absl::OkStatus();
  const std::string subject = absl::StrFormat("job '%s' of team %s", job->name(), job->team());
  if (!job->error().empty()) {
    ++counters_.merges_failed;
    log_(StrCat(subject, " could not be merged: ", job->error()));
    return absl::OkStatus();
  }
  // If the next revision is due already, nobody will read this one.
  if (job->sealed_epoch() == job->revision().number()) merged_(*job);
  ++counters_.merges_done;
  counters_.merge_microseconds += (Clock::now() - start) / std::chrono::microseconds(1);
  log_(StrCat(subject, " is at revision ", job->revision().number(), ", with ",
              Counted(job->revision().ranks(), "rank")));
  return absl::OkStatus();
}

absl::StatusOr<bool> TaskRunner::SweepRound() {
  absl::Status first_error;
  RETURN_IF_ERROR(store_.catalogue->ForEach(keys::kSweeps, [&](const Entry& task) {
    first_error.Update(RunSweepTask(store_, task));
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(first_error);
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
    if (!response.merged() && !job.error().empty()) {
      return FailedPrecondition("job '%s' could not be merged: %s", job.name(), job.error());
    }
    lock.lock();
    if (response.merged() && job.revision().number() == job.sealed_epoch() &&
        merging_.contains(keys::kMerges + job.id())) {
      response.set_merged(false);  // its default reports are being made
    }
    if (response.merged() ||
        !changed_.wait_until(lock, deadline, [&] { return stopping_ || changes_ != seen; }) ||
        stopping_ || Clock::now() >= deadline) {
      return response;
    }
  }
}

}  // namespace purlin
