// Refuses a query before the summaries of its sources outgrow the server's memory. Catching a
// failed allocation is not enough: in a container none fails, and the kernel ends the process
// instead.
#pragma once

#include <cstdint>

#include "base/numbers.h"
#include "base/process_limits.h"
#include "commands/worker_api.h"

namespace purlin {

// For one query.
class BudgetedWorker : public WorkerApi {
 public:
  explicit BudgetedWorker(WorkerApi& worker) : worker_(worker) {}

  absl::StatusOr<Report> Analyze(const Query& query) override { return worker_.Analyze(query); }

  absl::StatusOr<v1::SourceSummary> Summarize(const Source& source, const Flags& flags) override {
    ASSIGN_OR_RETURN(v1::SourceSummary summary, worker_.Summarize(source, flags));
    bytes_ += summary.SpaceUsedLong();
    if (bytes_ < kAlwaysAllowedBytes || bytes_ < MemoryLimit() / kMemoryPerSummaryByte) {
      return summary;
    }
    return FailedPrecondition(
        "the sources of this query need more than the server's %s of memory; ask about fewer at a "
        "time",
        HumanQuantity(static_cast<double>(MemoryLimit()), "B"));
  }

 private:
  // A comparison with its tables takes about four times the memory of its summaries, and
  // the rest of the server needs room beside it.
  static constexpr uint64_t kMemoryPerSummaryByte = 8;
  // An ordinary query stays below this, and is spared the reading of the limits.
  static constexpr uint64_t kAlwaysAllowedBytes = 16 << 20;

  WorkerApi& worker_;
  uint64_t bytes_ = 0;
};

}  // namespace purlin
