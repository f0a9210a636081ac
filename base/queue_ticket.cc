#include "base/queue_ticket.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/turns.h"

namespace purlin {
namespace {

// An ordinary comparison holds less, and so is a cheap query that never waits.
constexpr int64_t kBytesWithoutLeave = 16 << 20;
// A query on many sources may wait once for each, and every new start asks about the earlier ones
// again. This keeps that from growing with the square of their number.
constexpr int kMaxAttempts = 16;
constexpr std::chrono::milliseconds kPauseOnThread(10);

}  // namespace

QueueTicket* QueueTicket::Current() {
  const QueryControl* query = QueryControl::Current();
  return query == nullptr ? nullptr : query->ticket;
}

absl::Status QueueTicket::MustWait() { return absl::CancelledError("the query waits its turn"); }

std::string QueueTicket::team() const {
  return query_.account() == nullptr ? "" : query_.account()->team;
}

absl::StatusOr<bool> QueueTicket::TakeScan(MemoryNeed scan, const std::string& key) {
  ASSIGN_OR_RETURN(const bool runs, Reserve({scan.lane, scan.bytes + *held_}, key));
  if (runs) scan_ = scan;
  return runs;
}

void QueueTicket::EndScan() {
  scan_ = {};
  if (place_ == nullptr || !place_->runs()) return;
  if (*held_ <= kBytesWithoutLeave) return place_.reset();
  admission_->TryChange(*place_,
                        {Lane::kComparison, std::min<int64_t>(*held_, place_->need().bytes)});
}

absl::StatusOr<std::shared_ptr<void>> QueueTicket::Hold(int64_t bytes) {
  if (admission_ == nullptr) return nullptr;
  const int64_t total = *held_ + bytes;
  if (total > admission_->largest_need()) return admission_->RefuseAsTooLarge();
  const bool is_covered =
      place_ != nullptr && place_->runs() && place_->need().bytes >= total + scan_.bytes;
  // Twice as much, so that a query that keeps growing has to ask only a few times.
  if (total > kBytesWithoutLeave && !is_covered)
    RETURN_IF_ERROR(Reserve({lane_of_held_, 2 * total + scan_.bytes}, "").status());
  *held_ += bytes;
  return std::shared_ptr<void>(nullptr, [held = held_, bytes](void*) { *held -= bytes; });
}

absl::StatusOr<bool> QueueTicket::Reserve(MemoryNeed need, const std::string& key) {
  if (must_wait()) return MustWait();
  RETURN_IF_ERROR(query_.status());
  if (admission_ == nullptr) return true;
  if (place_ != nullptr && place_->runs()) {
    need = {std::max(need.lane, place_->need().lane), std::max(need.bytes, place_->need().bytes)};
    if (admission_->TryChange(*place_, need)) return true;
  }
  // Whoever waits holds no place, so that no two wait for each other.
  place_.reset();
  ASSIGN_OR_RETURN(place_, admission_->Join(team(), need, key));
  RETURN_IF_ERROR(WaitUntil([place = place_.get()] { return !place->waits(); }, nullptr));
  return place_->runs();
}

absl::Status QueueTicket::Follow(std::function<bool()> is_done,
                                 std::shared_ptr<Progress> progress) {
  if (must_wait()) return MustWait();
  RETURN_IF_ERROR(query_.status());
  if (is_done()) return absl::OkStatus();
  place_.reset();
  scan_ = {};
  if (admission_ != nullptr) {
    ASSIGN_OR_RETURN(place_, admission_->Join(team(), {Lane::kFollower}));
  }
  RETURN_IF_ERROR(WaitUntil(std::move(is_done), std::move(progress)));
  place_.reset();
  return absl::OkStatus();
}

absl::Status QueueTicket::WaitUntil(std::function<bool()> is_over,
                                    std::shared_ptr<Progress> progress) {
  if (is_over()) return absl::OkStatus();
  ShowWait(true, std::move(progress));
  if (!keeps_thread_ && attempts_ < kMaxAttempts) {
    wait_is_over_ = std::move(is_over);
    return MustWait();
  }
  LeaveTurns();
  while (query_.status().ok() && !is_over()) std::this_thread::sleep_for(kPauseOnThread);
  ShowWait(false, nullptr);
  return query_.status();
}

void QueueTicket::ShowWait(bool waiting, std::shared_ptr<Progress> progress) {
  const std::lock_guard lock(mutex_);
  waiting_ = waiting;
  followed_ = std::move(progress);
}

RequestProgress QueueTicket::progress() const {
  const std::lock_guard lock(mutex_);
  if (waiting_ && followed_ == nullptr) return {"Waiting for a turn", 0, true};
  const Progress& shown = waiting_ ? *followed_ : *query_.progress();
  return {shown.stage(), std::clamp(shown.fraction(), 0.0, 1.0), waiting_};
}

void QueueTicket::Resume() {
  ++attempts_;
  wait_is_over_ = nullptr;
  scan_ = {};
  if (place_ != nullptr && !place_->runs()) place_.reset();
  ShowWait(false, nullptr);
}

void QueueTicket::Return() {
  wait_is_over_ = nullptr;
  place_.reset();
  kept_.clear();
}

absl::Status ReserveForScan(MemoryNeed scan) {
  QueueTicket* ticket = QueueTicket::Current();
  return ticket == nullptr ? absl::OkStatus() : ticket->TakeScan(scan).status();
}

absl::StatusOr<std::shared_ptr<void>> HoldMemory(int64_t bytes) {
  QueueTicket* ticket = QueueTicket::Current();
  return ticket == nullptr ? std::shared_ptr<void>() : ticket->Hold(bytes);
}

}  // namespace purlin
