#include "analysis/sql/budget.h"

#include <sqlite3.h>

#include <algorithm>

#include "base/query_control.h"

namespace purlin {
namespace {

// A slow function has a long result. Shorter allocations are too frequent to read the clock for.
constexpr int kBytesWorthALookAtTheClock = 1024;

thread_local SqlBudget* budget_of_thread = nullptr;
sqlite3_mem_methods system_allocator;

bool MayAllocate(int more_bytes) {
  SqlBudget* budget = budget_of_thread;
  if (budget == nullptr) return true;
  const bool allowed =
      budget->Charge(more_bytes) && (more_bytes < kBytesWorthALookAtTheClock || budget->InTime());
  budget->Charge(-more_bytes);
  return allowed;
}

void* CountedMemory(void* memory, int earlier_bytes) {
  if (budget_of_thread != nullptr && memory != nullptr) {
    budget_of_thread->Charge(system_allocator.xSize(memory) - earlier_bytes);
  }
  return memory;
}

// SQLite's own limit on its heap is one for the whole process, so a greedy statement would make
// others fail. An allocator can only be set before SQLite's first use.
bool CountSqliteAllocations() noexcept {
  sqlite3_config(SQLITE_CONFIG_GETMALLOC, &system_allocator);
  sqlite3_mem_methods counting = system_allocator;
  counting.xMalloc = [](int bytes) {
    return MayAllocate(bytes) ? CountedMemory(system_allocator.xMalloc(bytes), 0) : nullptr;
  };
  counting.xRealloc = [](void* memory, int bytes) {
    const int earlier = system_allocator.xSize(memory);
    return MayAllocate(bytes - earlier)
               ? CountedMemory(system_allocator.xRealloc(memory, bytes), earlier)
               : nullptr;
  };
  counting.xFree = [](void* memory) {
    if (budget_of_thread != nullptr) budget_of_thread->Charge(-system_allocator.xSize(memory));
    system_allocator.xFree(memory);
  };
  return sqlite3_config(SQLITE_CONFIG_MALLOC, &counting) == SQLITE_OK;
}

const bool kCountsAllocations = CountSqliteAllocations();

}  // namespace

SqlBudget::SqlBudget(const SqlLimits& limits) : limits_(limits) {
  budget_of_thread = this;
  // The clock counts nanoseconds, and a limit of centuries would overflow it.
  constexpr Milliseconds kLongest = std::chrono::years(1);
  if (limits.time) deadline_ = std::chrono::steady_clock::now() + std::min(*limits.time, kLongest);
  if (limits.megabytes && !kCountsAllocations) {
    Fail(absl::InternalError("SQLite did not take the allocator that limits a statement's memory"));
  }
}

SqlBudget::~SqlBudget() { budget_of_thread = nullptr; }

bool SqlBudget::Charge(int64_t bytes) {
  bytes_ += bytes;
  if (limits_.megabytes && bytes_ > *limits_.megabytes * 1'000'000 && failure_.ok()) {
    Fail(FailedPrecondition(
        "the statement was stopped at its memory limit of %d MB; sort, join or return fewer rows",
        *limits_.megabytes));
  }
  return failure_.ok();
}

bool SqlBudget::TakeTurn() {
  Fail(CheckCancelled());
  return InTime();
}

bool SqlBudget::InTime() {
  if (QueryControl* query = QueryControl::Current()) Fail(query->status());
  if (limits_.time && failure_.ok() && std::chrono::steady_clock::now() > deadline_) {
    Fail(FailedPrecondition(
        "the statement was stopped at its time limit of %g s; a condition on job, rank or kernel "
        "makes it read less",
        std::chrono::duration<double>(*limits_.time).count()));
  }
  return failure_.ok();
}

}  // namespace purlin
