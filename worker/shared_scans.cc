#include "worker/shared_scans.h"

#include <optional>
#include <utility>

#include "base/exceptions.h"
#include "base/queue_ticket.h"

namespace purlin {

struct SharedScans::Computation {
  // False if the last has left, and it is stopping.
  bool AddCaller() {
    for (int64_t count = callers; count > 0;) {
      if (callers.compare_exchange_weak(count, count + 1)) return true;
    }
    return false;
  }

  QueryControl query;
  std::atomic<int64_t> callers = 1;
  std::atomic<bool> done = false;
  ScanOutcome outcome;  // to be read once it is done
};

// One of a computation's callers, until the current query is cancelled or this is destroyed.
class SharedScans::Interest {
 public:
  explicit Interest(std::shared_ptr<Computation> computation)
      : computation_(std::move(computation)),
        listener_(QueryControl::Current(), [this] { Leave(); }) {}
  ~Interest() { Leave(); }

  const std::shared_ptr<Computation>& computation() const { return computation_; }

 private:
  void Leave() {
    if (!has_left_.exchange(true) && --computation_->callers == 0 && !computation_->done)
      computation_->query.Cancel(absl::CancelledError("every caller has left"));
  }

  const std::shared_ptr<Computation> computation_;
  std::atomic<bool> has_left_ = false;
  const QueryControl::Listener listener_;
};

bool SharedScans::IsFollowed(const std::string& key) {
  QueueTicket* ticket = QueueTicket::Current();
  return ticket != nullptr && ticket->Kept(key) != nullptr;
}

std::shared_ptr<SharedScans::Interest> SharedScans::Join(const std::string& key) {
  const auto found = computations_.find(key);
  if (found == computations_.end() || !found->second->AddCaller()) return nullptr;
  return std::make_shared<Interest>(found->second);
}

std::shared_ptr<ScanOutcome> SharedScans::Lead(const std::string& key,
                                               const std::function<ScanOutcome()>& compute,
                                               std::unique_lock<std::mutex> lock) {
  const auto computation = std::make_shared<Computation>();
  if (const QueryControl* own = QueryControl::Current()) computation->query.WorkFor(*own);
  const Interest interest(computation);
  computations_[key] = computation;
  lock.unlock();

  const absl::Status ran = CatchExceptions([&] {
    // Equal queries in the queue need not wait for turns of their own.
    const QueueTicket* ticket = QueueTicket::Current();
    if (ticket != nullptr && ticket->admission() != nullptr) ticket->admission()->Dismiss(key);
    const QueryControl::Scope scope(&computation->query);
    computation->outcome = compute();
    return absl::OkStatus();
  });
  if (!ran.ok()) computation->outcome.report = ran;
  computation->done = true;

  lock.lock();
  if (const auto found = computations_.find(key);
      found != computations_.end() && found->second == computation)
    computations_.erase(found);
  return {computation, &computation->outcome};
}

absl::StatusOr<std::shared_ptr<ScanOutcome>> SharedScans::Run(
    const std::string& key, MemoryNeed need, const std::function<ScanOutcome()>& compute,
    bool& is_own) {
  QueueTicket* ticket = QueueTicket::Current();
  is_own = true;
  // The reports that follow a merge wait for no query.
  if (ticket == nullptr) return Lead(key, compute, std::unique_lock(mutex_));

  std::shared_ptr<void>& kept = ticket->Kept(key);
  for (bool has_turn = false; kept == nullptr;) {
    std::unique_lock lock(mutex_);
    kept = Join(key);
    if (kept != nullptr) break;
    if (has_turn) return Lead(key, compute, std::move(lock));
    lock.unlock();
    ASSIGN_OR_RETURN(has_turn, ticket->TakeScan(need, key));
  }
  is_own = false;
  const std::shared_ptr<Computation> followed = static_cast<Interest*>(kept.get())->computation();
  RETURN_IF_ERROR(
      ticket->Follow([followed] { return followed->done.load(); }, followed->query.progress()));
  kept = nullptr;
  return std::shared_ptr<ScanOutcome>(followed, &followed->outcome);
}

}  // namespace purlin
