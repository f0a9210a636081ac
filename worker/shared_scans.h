// Equal queries that are under way at the same time share one computation.
//
// The first runs it on its own thread, and the others follow. It goes on for as long as any of
// their callers stays, even if the first has left. A key names a job's id, and so is of one team.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/admission.h"
#include "report/report.h"

namespace purlin {

struct ScanOutcome {
  absl::StatusOr<Report> report;
  std::string encoded;  // as in report_cache.h; empty if the report is not to be kept
};

// Any thread may call it.
class SharedScans {
 public:
  // Follows the computation of `key` if there is one, and otherwise waits for `need` and computes.
  // `is_own` tells which. `compute` runs under a query that stands for all the callers.
  absl::StatusOr<std::shared_ptr<ScanOutcome>> Run(const std::string& key, MemoryNeed need,
                                                   const std::function<ScanOutcome()>& compute,
                                                   bool& is_own);

  // Whether the current request has been waiting for the computation of `key`.
  static bool IsFollowed(const std::string& key);

 private:
  struct Computation;
  class Interest;

  // Both need the lock. The first gives null if none is under way.
  std::shared_ptr<Interest> Join(const std::string& key);
  std::shared_ptr<ScanOutcome> Lead(const std::string& key,
                                    const std::function<ScanOutcome()>& compute,
                                    std::unique_lock<std::mutex> lock);

  std::mutex mutex_;  // guards `computations_`
  std::map<std::string, std::shared_ptr<Computation>> computations_;
};

}  // namespace purlin
