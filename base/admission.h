// Which queries may run now, within a server's budget of memory, and which wait.
//
// Only work that needs much memory comes here. Listings, cached reports and merges never do, so
// they never wait. Each team has a queue for each lane. The next to enter is from the team with the
// fewest running, and then from the one whose last turn is longest ago.
//
// Room is kept for others in two ways. A team that has something running in a lane gets no more
// than half of the budget, and the last eighth is for small scans alone.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/parallel.h"
#include "base/process_limits.h"
#include "base/status.h"

namespace purlin {

// A query that needs several runs in the last of them.
enum class Lane {
  kFollower,    // waits for an equal query or for another server, and never enters
  kPeerRanges,  // ranks of a scan that another worker leads; enters at once or not at all
  kComparison,  // holds the summaries or reports of many sources
  kSmallScan,
  kScan,
};
inline constexpr std::array<std::string_view, 5> kLaneNames = {"follower", "peer_ranges",
                                                               "comparison", "small_scan", "scan"};

struct MemoryNeed {
  Lane lane = Lane::kFollower;
  int64_t bytes = 0;
};

struct AdmissionOptions {
  // The other half is for merges, uploads, the store's caches and errors of the estimates.
  int64_t memory_bytes = static_cast<int64_t>(MemoryLimit() / 2);
  // Both for each team, and the first for each lane. Two overlap their serial stretches.
  int max_running = std::max(2, static_cast<int>(ThreadCount()));
  int max_waiting = 200;
  std::chrono::milliseconds time_limit = std::chrono::hours(1);  // of a query, with its wait
  int64_t outbox_bytes = int64_t{4} << 30;                       // on disk, for all (outbox.h)
  // What the process really holds. Estimates can be too low, so its growth counts as well.
  std::function<int64_t()> resident_bytes = [] { return 0; };
};

// Since the process began, except for `running` and `waiting`.
struct LaneCounts {
  int64_t running = 0;
  int64_t waiting = 0;
  int64_t entered = 0;
  int64_t waits = 0;  // that have ended, however
  double wait_seconds = 0;
  int64_t refused = 0;  // since the queue was full
};

struct AdmissionCounts {
  std::map<std::string, std::array<LaneCounts, kLaneNames.size()>> teams;
  int64_t reserved_bytes = 0;
  int64_t outbox_bytes = 0;
  int64_t too_large = 0;  // queries refused because they alone pass the budget
};

// Any thread may call it. It must outlive its places.
class Admission {
 public:
  // A place in a queue, or among those that run. Destroying it gives it up.
  class Place {
   public:
    ~Place() { admission_.Leave(*this); }
    Place(const Place&) = delete;

    bool waits() const { return state_ == State::kWaiting; }
    bool runs() const { return state_ == State::kRunning; }
    // For its owner, once it runs.
    const MemoryNeed& need() const { return need_; }

   private:
    friend class Admission;
    enum class State { kOutside, kWaiting, kRunning };
    Place(Admission& admission, std::string team, MemoryNeed need, std::string key)
        : admission_(admission), team_(std::move(team)), key_(std::move(key)), need_(need) {}

    Admission& admission_;
    const std::string team_;
    const std::string key_;
    const std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
    MemoryNeed need_;
    std::atomic<State> state_ = State::kOutside;
  };

  explicit Admission(AdmissionOptions options = {}) : options_(std::move(options)) {}
  const AdmissionOptions& options() const { return options_; }

  // The place runs or waits; ResourceExhausted if the team's queue is full. A need beyond the
  // budget counts as all of it, since it is only an estimate. `key` is for Dismiss.
  absl::StatusOr<std::unique_ptr<Place>> Join(const std::string& team, MemoryNeed need,
                                              std::string key = "");
  // Null unless it can run at once.
  std::unique_ptr<Place> TryEnter(const std::string& team, MemoryNeed need);
  // Changes the need of a place that runs, if there is room for the new one.
  bool TryChange(Place& place, MemoryNeed need);
  // Ends the wait of the places with this key, which then neither wait nor run.
  void Dismiss(const std::string& key);

  // What one query can have.
  int64_t largest_need() const { return options_.memory_bytes - options_.memory_bytes / 8; }
  // The error for a query that is known to need more than that.
  absl::Status RefuseAsTooLarge();

  AdmissionCounts counts() const;
  std::atomic<int64_t>& outbox_bytes_left() { return outbox_bytes_left_; }

 private:
  struct TeamQueues {
    std::array<std::list<Place*>, kLaneNames.size()> waiting;
    std::array<LaneCounts, kLaneNames.size()> counts;
    int64_t bytes = 0;
    int64_t last_turn = 0;
  };
  enum class Room { kEnough, kTeamHasItsShare, kServerIsFull };

  void Leave(Place& place);
  // These need the lock.
  Room RoomFor(const Place& place, const MemoryNeed& need);
  void Count(const Place& place, int sign);
  void Enter(Place& place);
  void EndWait(Place& place);
  void LetNextEnter();

  const AdmissionOptions options_;
  std::atomic<int64_t> outbox_bytes_left_ = options_.outbox_bytes;
  std::atomic<int64_t> too_large_ = 0;

  mutable std::mutex mutex_;  // guards all below
  std::map<std::string, TeamQueues> teams_;
  int64_t bytes_ = 0;
  int64_t small_bytes_ = 0;  // of `bytes_`
  int64_t running_ = 0;
  int64_t small_running_ = 0;
  int64_t resident_when_idle_ = 0;
  int64_t turns_ = 0;
  bool keeps_room_ = false;  // for the one whose turn it is, which does not fit yet
};

}  // namespace purlin
