// Work spread over the cores, with results that do not depend on how it was spread.
//
// Calls may nest: all share one allowance of threads, and an inner loop picks up the threads that
// an outer one has finished with.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"

namespace purlin {

// The cores that this process may use, by its affinity and its CPU quota, or else PURLIN_THREADS.
size_t ThreadCount();

// A pipeline over items 0, 1, 2 and so on. At most `window` items are under way at once, so that
// item i can own slot i % window of the caller's buffers. It returns the error of the earliest
// item that failed. An exception in a step is that item's error.
struct Pipeline {
  size_t window = 2 * ThreadCount();
  std::function<absl::StatusOr<bool>(size_t item)> take;  // in order; false when there are no more
  std::function<absl::Status(size_t item)> work;          // in parallel
  std::function<absl::Status(size_t item)> finish;        // in order; optional
};
absl::Status RunPipeline(const Pipeline& pipeline);

absl::Status ParallelFor(size_t count, const std::function<absl::Status(size_t)>& work);

// Calls `produce(i)` in parallel and hands each result to `consume(i, result)` in order of i.
template <typename Result, typename Produce, typename Consume>
absl::Status ParallelMap(size_t count, Produce produce, Consume consume) {
  Pipeline pipeline;
  std::vector<std::optional<Result>> slots(pipeline.window);
  pipeline.take = [&](size_t item) { return item < count; };
  pipeline.work = [&](size_t item) -> absl::Status {
    absl::StatusOr<Result> result = produce(item);
    if (!result.ok()) return std::move(result).status();
    slots[item % slots.size()].emplace(*std::move(result));
    return absl::OkStatus();
  };
  pipeline.finish = [&](size_t item) -> absl::Status {
    std::optional<Result>& slot = slots[item % slots.size()];
    absl::Status status = consume(item, std::move(*slot));
    slot.reset();
    return status;
  };
  return RunPipeline(pipeline);
}

}  // namespace purlin
