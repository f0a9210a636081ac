#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <thread>

#include "base/exceptions.h"
#include "base/numbers.h"
#include "base/process_limits.h"
#include "base/query_control.h"
#include "base/turns.h"

namespace purlin {
namespace {

// Threads that may still be started. It dips below zero when a waiting thread resumes.
std::atomic<int64_t>& SpareThreads() {
  static std::atomic<int64_t> spare = static_cast<int64_t>(ThreadCount()) - 1;
  const QueryControl* query = QueryControl::Current();
  return query != nullptr && query->account() != nullptr ? SpareThreadsOf(*query->account())
                                                         : spare;
}

bool ClaimThread() {
  int64_t spare = SpareThreads();
  while (spare > 0) {
    if (SpareThreads().compare_exchange_weak(spare, spare - 1)) return true;
  }
  return false;
}

class PipelineRun {
 public:
  explicit PipelineRun(const Pipeline& pipeline) : pipeline_(pipeline), worked_(pipeline.window) {}

  absl::Status Run() {
    std::vector<std::thread> helpers;
    // Look one item ahead, so that a single item starts no thread.
    std::optional<size_t> item = Take();
    while (item) {
      while (helpers.size() + 1 < std::min(pipeline_.window, ThreadCount()) && ClaimThread()) {
        const std::optional<size_t> next = Take(/*wait=*/false);
        if (!next) {
          ++SpareThreads();
          break;
        }
        const absl::Status started = CatchExceptions([&] {
          helpers.emplace_back([this, next, query = QueryControl::Current()] {
            const QueryControl::Scope scope(query);
            Help(next);
          });
          return absl::OkStatus();
        });
        if (!started.ok()) {
          ++SpareThreads();
          Work(*next);
          break;
        }
      }
      Work(*item);
      item = Take();
    }
    if (!helpers.empty()) {
      ++SpareThreads();  // a helper's inner loop may use this core while we wait
      LeaveTurns();
      for (std::thread& helper : helpers) helper.join();
      --SpareThreads();
    }
    return error_;
  }

 private:
  void Help(std::optional<size_t> item) {
    for (; item; item = Take()) Work(*item);
    ++SpareThreads();
  }

  std::optional<size_t> Take(bool wait = true) {
    std::unique_lock lock(mutex_);
    const auto ready = [&] {
      return stopped_ || (!taking_ && taken_ - finished_ < pipeline_.window);
    };
    if (!wait && taken_ - finished_ >= pipeline_.window) return std::nullopt;
    // Without `wait` the caller holds an unfinished item, so it must never wait for the window.
    if (wait && !stopped_ && taken_ - finished_ >= pipeline_.window) LeaveTurns();
    changed_.wait(lock, [&] { return wait ? ready() : !taking_; });
    if (stopped_ || !ready()) return std::nullopt;
    const size_t item = taken_;
    taking_ = true;
    lock.unlock();
    bool more = false;
    const absl::Status status = CatchExceptions([&]() -> absl::Status {
      ASSIGN_OR_RETURN(more, pipeline_.take(item));
      return absl::OkStatus();
    });
    lock.lock();
    taking_ = false;
    changed_.notify_all();
    if (!status.ok()) Fail(item, status);
    if (!more) {
      stopped_ = true;
      return std::nullopt;
    }
    ++taken_;
    return item;
  }

  void Work(size_t item) {
    absl::Status status = CatchExceptions([&] {
      RETURN_IF_ERROR(CheckCancelled());
      return pipeline_.work(item);
    });
    std::unique_lock lock(mutex_);
    worked_[item % worked_.size()] = std::move(status);
    if (finishing_) return;
    finishing_ = true;
    while (worked_[finished_ % worked_.size()]) {
      absl::Status result = *std::exchange(worked_[finished_ % worked_.size()], std::nullopt);
      const size_t next = finished_;
      if (result.ok() && pipeline_.finish && next < failed_item_) {
        lock.unlock();
        result = CatchExceptions([&] { return pipeline_.finish(next); });
        lock.lock();
      }
      if (!result.ok()) Fail(next, std::move(result));
      ++finished_;
      changed_.notify_all();
    }
    finishing_ = false;
  }

  void Fail(size_t item, absl::Status status) {
    stopped_ = true;
    if (item >= failed_item_) return;
    failed_item_ = item;
    error_ = std::move(status);
  }

  const Pipeline& pipeline_;
  std::mutex mutex_;  // guards all below
  std::condition_variable changed_;
  size_t taken_ = 0;
  size_t finished_ = 0;
  bool taking_ = false;
  bool finishing_ = false;
  bool stopped_ = false;
  // The outcomes of items that wait to be finished, each in its slot of the window.
  std::vector<std::optional<absl::Status>> worked_;
  size_t failed_item_ = std::numeric_limits<size_t>::max();
  absl::Status error_;
};

}  // namespace

size_t ThreadCount() {
  static const size_t count = []() -> size_t {
    if (const char* text = std::getenv("PURLIN_THREADS")) {
      if (const auto given = ParseInt(text)) return std::clamp<int64_t>(*given, 1, 1024);
    }
    // Memory grows with the ranks in flight, and reading is bound by the disk long before this.
    constexpr int kMaxByDefault = 32;
    const int allowed = std::min(kMaxByDefault, CpuQuota().value_or(kMaxByDefault));
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof(cores), &cores) != 0) return allowed;
    return std::clamp(CPU_COUNT(&cores), 1, allowed);
  }();
  return count;
}

absl::Status RunPipeline(const Pipeline& pipeline) { return PipelineRun(pipeline).Run(); }

absl::Status ParallelFor(size_t count, const std::function<absl::Status(size_t)>& work) {
  return RunPipeline(
      {.window = count + 1, .take = [&](size_t item) { return item < count; }, .work = work});
}

}  // namespace purlin
