#include "base/query_control.h"

#include <algorithm>
#include <utility>

#include "base/exceptions.h"
#include "base/turns.h"

namespace purlin {
namespace {

// Asking gRPC whether a call is cancelled takes a lock and a system call.
constexpr std::chrono::milliseconds kPauseBetweenQuestions(20);

thread_local QueryControl* query_of_thread = nullptr;

}  // namespace

absl::Status CheckCancelled() {
  QueryControl* query = query_of_thread;
  if (query == nullptr) return absl::OkStatus();
  absl::Status status = query->status();
  while (status.ok() && query->account() != nullptr && !AwaitTurn(query->account()))
    status = query->status();
  return status;
}

void UnwindIfCancelled() {
  // Often enough for items of up to a few hundred microseconds.
  constexpr unsigned kCallsPerCheck = 64;
  thread_local unsigned calls = 0;
  if (query_of_thread == nullptr || ++calls % kCallsPerCheck != 0) return;
  if (absl::Status status = CheckCancelled(); !status.ok()) throw QueryStopped{std::move(status)};
}

void ShowProgress(const char* stage, size_t done, size_t total) {
  if (query_of_thread == nullptr) return;
  query_of_thread->progress()->Begin(stage, static_cast<int64_t>(total));
  query_of_thread->progress()->Advance(static_cast<int64_t>(done));
}

QueryControl* QueryControl::Current() { return query_of_thread; }

QueryControl::Scope::Scope(QueryControl* query) : outer_(std::exchange(query_of_thread, query)) {}

QueryControl::Scope::~Scope() {
  query_of_thread = outer_;
  if (outer_ == nullptr) LeaveTurns();
}

QueryControl::Listener::Listener(QueryControl* query, std::function<void()> stop) : query_(query) {
  if (query_ == nullptr) return;
  const std::lock_guard lock(query_->mutex_);
  if (query_->cancelled_) stop();
  place_ = query_->listeners_.insert(query_->listeners_.end(), std::move(stop));
}

QueryControl::Listener::~Listener() {
  if (query_ == nullptr) return;
  const std::lock_guard lock(query_->mutex_);
  query_->listeners_.erase(place_);
}

void QueryControl::Cancel(const absl::Status& reason) {
  const std::lock_guard lock(mutex_);
  if (cancelled_) return;
  reason_ = reason;
  cancelled_ = true;
  for (const std::function<void()>& stop : listeners_) stop();
}

absl::Status QueryControl::status() {
  if (cancelled_) return reason_;
  const Clock::time_point now = Clock::now();
  if (now >= deadline()) {
    Cancel(absl::DeadlineExceededError("the query was stopped at its time limit"));
  } else if (Clock::time_point due = next_question_;
             caller_has_left_ && now >= due &&
             next_question_.compare_exchange_strong(due, now + kPauseBetweenQuestions) &&
             caller_has_left_()) {
    Cancel(absl::CancelledError("the caller has left"));
  }
  return cancelled_ ? reason_ : absl::OkStatus();
}

void QueryControl::LimitTime(std::chrono::milliseconds from_now) {
  // The clock counts nanoseconds, and a limit of centuries would overflow it.
  if (from_now > std::chrono::years(1)) return;
  deadline_ = std::min(deadline(), Clock::now() + from_now);
}

void QueryControl::SetTeam(const std::string& team) {
  if (account_ == nullptr) account_ = OpenCoreAccount(team);
}

void QueryControl::WorkFor(const QueryControl& other) {
  account_ = other.account_;
  progress_ = other.progress_;
}

}  // namespace purlin
