#include "base/turns.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <ctime>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "base/parallel.h"

namespace purlin {

struct TeamShare {
  int64_t used_ns = 0;
  std::atomic<int64_t> spare_threads = static_cast<int64_t>(ThreadCount()) - 1;
};

namespace {

using TurnClock = std::chrono::steady_clock;

// How often a running thread takes the lock to have its time counted.
constexpr std::chrono::milliseconds kTurnLook(10);
// A running thread keeps its core until it is this far ahead, so that caches stay warm.
constexpr int64_t kTurnLengthNs = 30'000'000;
// A CPU clock may move only once in 10 ms, so a shorter standstill says nothing.
constexpr std::chrono::milliseconds kStandstill(30);
// For each core. It covers a query that a person waits for without thinking of it as long.
constexpr int64_t kHeadStartNs = 500'000'000;
// A listing or a cached report takes less, and never pauses, whatever its team has used.
constexpr int64_t kCheapQueryNs = 50'000'000;

int64_t CpuTimeOf(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// A thread that works for a query.
struct Seat {
  std::shared_ptr<CoreAccount> account;  // null while it takes no part
  clockid_t clock{};
  int64_t counted_ns = 0;
  TurnClock::time_point moved;  // when its clock was last seen to
  TurnClock::time_point next_look;
  bool paused = false;
  std::atomic<bool> has_turn = true;
  std::condition_variable resumed;
};

class TurnTaker {
 public:
  static TurnTaker& OfProcess() {
    static auto& taker = *new TurnTaker;
    return taker;
  }

  std::shared_ptr<TeamShare> ShareOf(const std::string& team) {
    const std::lock_guard lock(mutex_);
    std::erase_if(teams_, [&](const auto& each) {
      return each.second.use_count() == 1 && each.second->used_ns <= Floor();
    });
    std::shared_ptr<TeamShare>& share = teams_[team];
    if (share == nullptr) share = std::make_shared<TeamShare>();
    return share;
  }

  bool Await(Seat& seat, const std::shared_ptr<CoreAccount>& account) {
    std::unique_lock lock(mutex_);
    const TurnClock::time_point now = TurnClock::now();
    if (seat.account == nullptr) {
      seats_.push_back(&seat);
      seat.account = account;
      pthread_getcpuclockid(pthread_self(), &seat.clock);
      seat.counted_ns = CpuTimeOf(seat.clock);
      seat.moved = now;
      seat.paused = seat.has_turn = false;
      account->share->used_ns = std::max(account->share->used_ns, Floor());
      Decide(now);
    } else if (now - decided_ >= kTurnLook) {
      Decide(now);
    }
    if (!seat.has_turn) {
      seat.paused = true;
      seat.resumed.wait_for(lock, kStandstill, [&] { return seat.has_turn.load(); });
      paused_ += TurnClock::now() - now;
      if (!seat.has_turn) return false;
    }
    seat.paused = false;
    seat.moved = TurnClock::now();
    seat.next_look = seat.moved + kTurnLook;
    return true;
  }

  void Leave(Seat& seat) {
    const std::lock_guard lock(mutex_);
    const TurnClock::time_point now = TurnClock::now();
    Count(seat, now);
    std::erase(seats_, &seat);
    seat.account = nullptr;
    Decide(now);
  }

  double paused_seconds() {
    const std::lock_guard lock(mutex_);
    return std::chrono::duration<double>(paused_).count();
  }

 private:
  // No team lags further behind, or it could save up for hours and then keep all others waiting.
  int64_t Floor() const { return front_ns_ - kHeadStartNs * static_cast<int64_t>(ThreadCount()); }

  static void Count(Seat& seat, TurnClock::time_point now) {
    const int64_t used = CpuTimeOf(seat.clock) - seat.counted_ns;
    if (used <= 0) return;
    seat.counted_ns += used;
    seat.account->used_ns += used;
    seat.account->share->used_ns += used;
    seat.moved = now;
  }

  void Decide(TurnClock::time_point now) {
    decided_ = now;
    for (Seat* seat : seats_) {
      if (!seat->paused) Count(*seat, now);
      front_ns_ = std::max(front_ns_, seat->account->share->used_ns);
    }
    for (Seat* seat : seats_) {
      int64_t& used = seat->account->share->used_ns;
      used = std::max(used, Floor());
    }
    const auto order = [](const Seat* seat) {
      const int64_t lead = seat->has_turn ? kTurnLengthNs : 0;
      return std::tuple(seat->account->share->used_ns / kTurnLengthNs,
                        seat->account->used_ns - lead, !seat->has_turn);
    };
    // In place and without allocating, since a destructor comes here.
    std::ranges::sort(seats_, {}, order);
    size_t running = 0;
    for (Seat* seat : seats_) {
      const bool has_turn = running < ThreadCount() || seat->account->used_ns < kCheapQueryNs;
      if (seat->paused || now - seat->moved < kStandstill) ++running;
      if (!seat->has_turn.exchange(has_turn) && has_turn) seat->resumed.notify_one();
    }
  }

  std::mutex mutex_;  // guards all below, the seats, and the times of teams and queries
  std::map<std::string, std::shared_ptr<TeamShare>> teams_;
  std::vector<Seat*> seats_;
  int64_t front_ns_ = 0;  // the most that a team has used
  TurnClock::time_point decided_;
  TurnClock::duration paused_{};
};

Seat& SeatOfThread() {
  thread_local Seat seat;
  return seat;
}

}  // namespace

std::shared_ptr<CoreAccount> OpenCoreAccount(const std::string& team) {
  return std::make_shared<CoreAccount>(CoreAccount{team, TurnTaker::OfProcess().ShareOf(team)});
}

std::atomic<int64_t>& SpareThreadsOf(const CoreAccount& account) {
  return account.share->spare_threads;
}

bool AwaitTurn(const std::shared_ptr<CoreAccount>& account) {
  Seat& seat = SeatOfThread();
  if (seat.account != account) LeaveTurns();
  if (seat.account != nullptr && seat.has_turn && !seat.paused && TurnClock::now() < seat.next_look)
    return true;
  return TurnTaker::OfProcess().Await(seat, account);
}

void LeaveTurns() {
  if (Seat& seat = SeatOfThread(); seat.account != nullptr) TurnTaker::OfProcess().Leave(seat);
}

double SecondsPausedForTurns() { return TurnTaker::OfProcess().paused_seconds(); }

}  // namespace purlin
