#include "analysis/merge/scan_schedule.h"

#include <algorithm>
#include <utility>

#include "shard/rank_ranges.h"

namespace purlin {
namespace {

// A scan that is over sooner would gain nothing from peers, and would only load them.
constexpr std::chrono::milliseconds kTimeAlone(10);
// A range of cheap pieces takes about this long, which hides the time of a call. Longer ranges
// would only make more results wait.
constexpr std::chrono::milliseconds kTimeOfRange(25);
// A peer is given up on after twice the time of the slowest piece here, and this much more for the
// network and a busy machine. Giving up too early costs only the work that is done twice.
constexpr std::chrono::milliseconds kGraceForPeer(50);
// Of the peers' results that wait for their turn. It bounds the memory when the merge is slower
// than the peers, or is held up by one of them.
constexpr size_t kMaxResultBytes = size_t{128} << 20;

}  // namespace

bool ScanSchedule::IsWanted(size_t piece) const {
  return piece >= merged_ && piece < end_ && !results_.contains(piece);
}

size_t ScanSchedule::FreeForPeers() const {
  // This worker takes the first piece, by which it judges how long a peer may need.
  if (next_ == 0 || result_bytes_ > kMaxResultBytes) return 0;
  return returned_.size() + end_ - std::min(next_, end_);
}

std::optional<size_t> ScanSchedule::NextForHere() const {
  size_t piece = next_;
  if (!returned_.empty()) piece = std::min(piece, *returned_.begin());
  if (!declined_.empty()) piece = std::min(piece, *declined_.begin());
  // To keep pace with a peer, this worker must be able to run as far ahead as that one does.
  size_t room = window_;
  for (const Peer& peer : peers_) room = std::max(room, window_ + 2 * peer.unanswered);
  if (piece >= end_ || (piece != merged_ && here_.size() >= room)) return std::nullopt;
  return piece;
}

std::optional<size_t> ScanSchedule::TakeHere() {
  const std::lock_guard lock(mutex_);
  const std::optional<size_t> piece = NextForHere();
  if (!piece) return piece;
  if (next_ == 0) changed_.notify_all();
  if (*piece == next_) ++next_;
  returned_.erase(*piece);
  declined_.erase(*piece);
  here_.insert(*piece);
  return piece;
}

void ScanSchedule::Keep(size_t piece, Result result) {
  if (!IsWanted(piece)) return;
  if (!result.reduced.ok()) end_ = piece + 1;
  away_.erase(piece);
  returned_.erase(piece);
  declined_.erase(piece);
  result_bytes_ += result.bytes;
  results_.emplace(piece, std::move(result));
}

void ScanSchedule::FinishHere(size_t piece, absl::StatusOr<ReducedPiece> result,
                              Clock::duration time) {
  const std::lock_guard lock(mutex_);
  ++timed_;
  total_time_ += time;
  longest_time_ = std::max(longest_time_, time);
  Keep(piece, {std::move(result)});
}

std::optional<std::pair<size_t, absl::StatusOr<ReducedPiece>>> ScanSchedule::TakeNextResult() {
  const std::lock_guard lock(mutex_);
  auto entry = results_.extract(merged_);
  if (entry.empty()) return std::nullopt;
  if (result_bytes_ > kMaxResultBytes) changed_.notify_all();
  result_bytes_ -= entry.mapped().bytes;
  here_.erase(merged_);
  return std::pair(merged_++, std::move(entry.mapped().reduced));
}

bool ScanSchedule::done() {
  const std::lock_guard lock(mutex_);
  return merged_ >= end_;
}

void ScanSchedule::Recall(size_t peer) {
  std::erase_if(away_, [&](const auto& entry) {
    if (entry.second == peer && IsWanted(entry.first)) returned_.insert(entry.first);
    return entry.second == peer;
  });
  changed_.notify_all();
}

void ScanSchedule::AwaitWork() {
  std::unique_lock lock(mutex_);
  const auto awaited = away_.find(merged_);
  if (awaited == away_.end() || NextForHere()) return;
  const Clock::time_point now = Clock::now();
  const Clock::time_point limit = peers_[awaited->second].heard + 2 * longest_time_ + kGraceForPeer;
  if (now >= limit) return Recall(awaited->second);
  changed_.wait_until(lock, std::min(limit, now + kGraceForPeer));
}

void ScanSchedule::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

bool ScanSchedule::AwaitNeedForPeers() {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, kTimeAlone, [this] { return closed_; }) && next_ < end_;
}

size_t ScanSchedule::SizeOfRange(size_t threads) const {
  const size_t workers = peers_.size() + 1;
  const size_t free = FreeForPeers();
  const auto rounds =
      static_cast<size_t>(kTimeOfRange * timed_ / (total_time_ + Clock::duration(1)));
  const size_t most = std::max(threads, std::min<size_t>(threads * rounds, kRanksPerRange));
  return std::clamp(free / (2 * workers), std::min(threads, (free + workers - 1) / workers), most);
}

std::vector<size_t> ScanSchedule::TakeRange(size_t peer, size_t threads) {
  std::unique_lock lock(mutex_);
  Peer& taker = peers_[peer];
  if (taker.unanswered == 0) {
    changed_.wait(lock, [this] { return closed_ || FreeForPeers() > 0; });
    taker.heard = Clock::now();
  }
  const size_t size = SizeOfRange(threads);
  // The last few are better left to whoever has nothing to do.
  const bool has_enough =
      taker.unanswered > size || (taker.unanswered > 0 && FreeForPeers() <= peers_.size());
  std::vector<size_t> range;
  while (!closed_ && !has_enough && range.size() < size) {
    range.push_back(returned_.empty() ? next_++ : returned_.extract(returned_.begin()).value());
    away_[range.back()] = peer;
  }
  taker.unanswered += range.size();
  return range;
}

void ScanSchedule::FinishAway(size_t peer, size_t piece, std::optional<ReducedPiece> result,
                              size_t bytes) {
  const std::lock_guard lock(mutex_);
  --peers_[peer].unanswered;
  peers_[peer].heard = Clock::now();
  if (result) {
    Keep(piece, {*std::move(result), bytes});
  } else if (const auto away = away_.find(piece); away != away_.end() && away->second == peer) {
    away_.erase(away);
    declined_.insert(piece);
  }
  changed_.notify_all();
}

void ScanSchedule::DropPeer(size_t peer) {
  const std::lock_guard lock(mutex_);
  peers_[peer].unanswered = 0;
  Recall(peer);
}

}  // namespace purlin
