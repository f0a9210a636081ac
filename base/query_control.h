// What the threads of one query share: whether to stop, whose turn it is, and how far they are.
//
// A server makes one for each call. It is found through the thread, so that analyses need no
// argument for it. A thread that is not started by base/parallel.h joins the query like this:
//
//   QueryControl* query = QueryControl::Current();
//   std::thread helper([query] { const QueryControl::Scope scope(query); ... });
//
// gRPC calls that such a thread makes carry the deadline, and are cancelled with the query.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "base/cancellation.h"
#include "base/progress.h"

namespace purlin {

struct CoreAccount;
class QueueTicket;

// Any thread may call it.
class QueryControl {
 public:
  using Clock = std::chrono::steady_clock;

  // `caller_has_left` is for a transport that cannot call Cancel. It is asked now and then.
  explicit QueryControl(std::function<bool()> caller_has_left = nullptr)
      : caller_has_left_(std::move(caller_has_left)) {}

  // Null on a thread that works for no query.
  static QueryControl* Current();

  // Makes `query`, which may be null, the current one of this thread while it lives.
  class Scope {
   public:
    explicit Scope(QueryControl* query);
    ~Scope();
    Scope(const Scope&) = delete;

   private:
    QueryControl* const outer_;
  };

  // Calls `stop` when `query` is cancelled, or at once if it has been; never after it is destroyed.
  // `stop` must be quick, and must not make or destroy a listener of the same query.
  class Listener {
   public:
    Listener(QueryControl* query, std::function<void()> stop);
    ~Listener();
    Listener(const Listener&) = delete;

   private:
    QueryControl* const query_;
    std::list<std::function<void()>>::iterator place_;
  };

  // The first reason stays.
  void Cancel(const absl::Status& reason);
  // OK, or why the query is to stop.
  absl::Status status();

  // It can only be brought forward.
  void LimitTime(std::chrono::milliseconds from_now);
  Clock::time_point deadline() const { return deadline_; }

  // From now on the query takes turns for the cores with those of other teams (turns.h). The first
  // team stays. Call it before the query starts threads.
  void SetTeam(const std::string& team);
  // Has the team and the progress of `other`, and counts its time as that one's.
  void WorkFor(const QueryControl& other);
  const std::shared_ptr<CoreAccount>& account() const { return account_; }

  // It may outlive the query.
  const std::shared_ptr<Progress>& progress() const { return progress_; }

  // By which a server's request waits for memory (queue_ticket.h). Null if the work needs no leave.
  QueueTicket* ticket = nullptr;

 private:
  const std::function<bool()> caller_has_left_;
  std::atomic<Clock::time_point> next_question_{};
  std::atomic<Clock::time_point> deadline_ = Clock::time_point::max();
  std::shared_ptr<CoreAccount> account_;
  std::shared_ptr<Progress> progress_ = std::make_shared<Progress>();

  std::atomic<bool> cancelled_ = false;
  absl::Status reason_;  // never changes once `cancelled_` is set
  std::mutex mutex_;     // guards `listeners_`, and the setting of `reason_`
  std::list<std::function<void()>> listeners_;
};

// Sets the progress of the current query, if there is one. `stage` must be a string literal.
void ShowProgress(const char* stage, size_t done, size_t total);

}  // namespace purlin
