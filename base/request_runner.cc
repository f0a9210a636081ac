#include "base/request_runner.h"

#include <utility>

#include "base/exceptions.h"
#include "base/turns.h"

namespace purlin {
namespace {

// Each has a thread, so this bounds the memory of a flood of cheap requests.
constexpr size_t kMaxAttemptsAtOnce = 512;
// Above the start of a table that a cached report holds, after which a scan must go on with it.
constexpr size_t kMaxBytesHeldBack = 8 << 20;
// How late the end of a wait or a deadline is noticed. The end of an attempt is noticed at once.
constexpr std::chrono::milliseconds kWatchPause(20);
constexpr std::chrono::milliseconds kTickPause(250);

}  // namespace

ServedRequest::ServedRequest(Admission* admission, bool sends_the_same)
    : ticket_(query_, admission),
      outbox_(admission == nullptr ? nullptr : &admission->outbox_bytes_left()),
      sends_the_same_(sends_the_same),
      released_(sends_the_same) {
  query_.ticket = &ticket_;
}

std::optional<absl::Status> ServedRequest::outcome() const {
  const std::lock_guard lock(mutex_);
  return outcome_;
}

std::optional<absl::StatusOr<std::string>> ServedRequest::TakePiece() {
  return released_ ? outbox_.Take() : std::nullopt;
}

absl::Status ServedRequest::Send(std::string piece) {
  if (ticket_.must_wait()) return QueueTicket::MustWait();
  RETURN_IF_ERROR(CheckCancelled());
  if (++pieces_of_attempt_ <= pieces_sent_) return absl::OkStatus();
  bytes_of_attempt_ += piece.size();
  while (!outbox_.TryAdd(piece)) {
    Release();
    LeaveTurns();
    outbox_.AwaitRoom();
    RETURN_IF_ERROR(query_.status());
  }
  if (sends_the_same_) ++pieces_sent_;
  if (released_ || ticket_.scans() || bytes_of_attempt_ > kMaxBytesHeldBack) Release();
  return absl::OkStatus();
}

void ServedRequest::Release() {
  if (!sends_the_same_) ticket_.KeepThread();
  released_ = true;
  Changed();
}

void ServedRequest::End(const absl::Status& status) {
  {
    const std::lock_guard lock(mutex_);
    if (outcome_) return;
    if (status.ok()) released_ = true;
    outcome_ = status;
  }
  Changed();
}

RequestRunner::RequestRunner() : watcher_([this] { Watch(); }) {}

RequestRunner::~RequestRunner() {
  {
    const std::lock_guard lock(mutex_);
    draining_ = stopping_ = true;
  }
  changed_.notify_one();
  watcher_.join();
}

absl::Status RequestRunner::Start(const std::shared_ptr<ServedRequest>& request) {
  if (const Admission* admission = request->ticket_.admission())
    request->query_.LimitTime(admission->options().time_limit);
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_.emplace_back(Entry{request});
  absl::Status started = StartThread(entry);
  entry.has_ended = !started.ok();
  if (entries_.size() == 1) changed_.notify_one();
  return started;
}

bool RequestRunner::busy() const {
  const std::lock_guard lock(mutex_);
  return running_ >= kMaxAttemptsAtOnce;
}

void RequestRunner::Drain() {
  const std::lock_guard lock(mutex_);
  draining_ = true;
}

absl::Status RequestRunner::StartThread(Entry& entry) {
  const absl::Status started = CatchExceptions([&] {
    entry.thread = std::thread([this, &entry] { RunAttempt(entry); });
    return absl::OkStatus();
  });
  if (!started.ok()) return absl::ResourceExhaustedError("the server is out of threads");
  entry.waits = false;
  ++running_;
  return started;
}

void RequestRunner::RunAttempt(Entry& entry) {
  ServedRequest& request = *entry.request;
  request.pieces_of_attempt_ = request.bytes_of_attempt_ = 0;
  const absl::Status status = CatchExceptions([&] {
    const QueryControl::Scope scope(&request.query_);
    return request.Attempt();
  });
  const bool waits = request.ticket_.must_wait();
  CatchExceptions([&] {
    if (waits) {
      if (!request.released_) request.outbox_.Clear();
      request.Tick();
    } else {
      request.ticket_.Return();
      request.End(status);
    }
    return absl::OkStatus();
  }).IgnoreError();
  const std::lock_guard lock(mutex_);
  (waits ? entry.waits : entry.has_ended) = true;
  --running_;
  has_news_ = true;
  changed_.notify_one();
}

bool RequestRunner::Visit(Entry& entry, bool tick) {
  std::unique_lock lock(mutex_);
  const bool waits = entry.waits;
  const bool has_ended = entry.has_ended;
  const bool draining = draining_;
  lock.unlock();
  if ((waits || has_ended) && entry.thread.joinable()) entry.thread.join();
  if (has_ended) return false;

  ServedRequest& request = *entry.request;
  if (waits && draining) request.query_.Cancel(absl::UnavailableError("the server is stopping"));
  const absl::Status stopped = request.query_.status();
  if (!stopped.ok()) request.End(stopped);
  if (tick && stopped.ok()) request.Tick();
  // A cancelled request starts again too. It fails at once, in the place that counts failures.
  if (!waits || (stopped.ok() && !request.ticket_.MayResume())) return true;
  request.ticket_.Resume();
  lock.lock();
  const absl::Status started = StartThread(entry);
  lock.unlock();
  if (started.ok()) return true;
  request.ticket_.Return();
  request.End(started);
  return false;
}

void RequestRunner::Watch() {
  auto next_tick = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  while (!stopping_ || !entries_.empty()) {
    changed_.wait(lock, [&] { return stopping_ || !entries_.empty(); });
    changed_.wait_for(lock, kWatchPause, [&] { return has_news_ || entries_.empty(); });
    has_news_ = false;
    const auto now = std::chrono::steady_clock::now();
    const bool tick = now >= next_tick;
    if (tick) next_tick = now + kTickPause;
    for (auto next = entries_.begin(); next != entries_.end();) {
      lock.unlock();
      bool is_needed = true;
      CatchExceptions([&] {
        is_needed = Visit(*next, tick);
        return absl::OkStatus();
      }).IgnoreError();
      if (!is_needed) next->request.reset();
      lock.lock();
      next = is_needed ? std::next(next) : entries_.erase(next);
    }
  }
}

}  // namespace purlin
