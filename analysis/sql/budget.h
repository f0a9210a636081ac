// Keeps a running statement within its limits of time and memory.
//
// While a budget lives, it is charged with all that SQLite allocates on its thread. Once it is
// spent, those allocations fail, which also stops a long expression that never reaches SQLite's
// progress handler.
#pragma once

#include <chrono>
#include <cstdint>

#include "analysis/sql/limits.h"
#include "base/status.h"

namespace purlin {

// What a StringPool takes for a text beside its characters.
inline constexpr int64_t kBytesBesideSqlText = 64;

class SqlBudget {
 public:
  explicit SqlBudget(const SqlLimits& limits);
  ~SqlBudget();
  SqlBudget(const SqlBudget&) = delete;
  SqlBudget& operator=(const SqlBudget&) = delete;

  // Negative bytes are given back. Both return whether the statement may go on.
  bool Charge(int64_t bytes);
  bool InTime();  // and not cancelled
  // InTime, after any pause for another query's turn. It is not for SQLite's allocator, which may
  // hold a lock that all statements need.
  bool TakeTurn();
  std::chrono::steady_clock::time_point deadline() const { return deadline_; }
  // Ends the statement with this error, unless it has one already.
  void Fail(const absl::Status& status) { failure_.Update(status); }
  const absl::Status& failure() const { return failure_; }

 private:
  const SqlLimits limits_;
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::time_point::max();
  int64_t bytes_ = 0;
  absl::Status failure_;
};

}  // namespace purlin
