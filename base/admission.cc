#include "base/admission.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "base/numbers.h"

namespace purlin {
namespace {

size_t IndexOfLane(Lane lane) { return static_cast<size_t>(lane); }

}  // namespace

absl::StatusOr<std::unique_ptr<Admission::Place>> Admission::Join(const std::string& team,
                                                                  MemoryNeed need,
                                                                  std::string key) {
  need.bytes = std::min(need.bytes, largest_need());
  std::unique_ptr<Place> place(new Place(*this, team, need, std::move(key)));
  const std::lock_guard lock(mutex_);
  TeamQueues& queues = teams_[team];
  std::list<Place*>& queue = queues.waiting[IndexOfLane(need.lane)];
  if (need.lane != Lane::kFollower && queue.empty() &&
      (need.lane == Lane::kSmallScan || !keeps_room_) && RoomFor(*place, need) == Room::kEnough) {
    Enter(*place);
    return place;
  }
  int64_t waiting = 0;
  for (const std::list<Place*>& each : queues.waiting) waiting += std::ssize(each);
  if (waiting >= options_.max_waiting) {
    ++queues.counts[IndexOfLane(need.lane)].refused;
    return absl::ResourceExhaustedError(
        absl::StrFormat("the server is busy, and the queue of team %s is full (%d waiting); try "
                        "again when some have ended",
                        team, waiting));
  }
  queue.push_back(place.get());
  place->state_ = Place::State::kWaiting;
  LetNextEnter();
  return place;
}

std::unique_ptr<Admission::Place> Admission::TryEnter(const std::string& team, MemoryNeed need) {
  need.bytes = std::min(need.bytes, largest_need());
  std::unique_ptr<Place> place(new Place(*this, team, need, ""));
  const std::lock_guard lock(mutex_);
  if (keeps_room_ || RoomFor(*place, need) != Room::kEnough) {
    ++teams_[team].counts[IndexOfLane(need.lane)].refused;
    return nullptr;
  }
  Enter(*place);
  return place;
}

bool Admission::TryChange(Place& place, MemoryNeed need) {
  need.bytes = std::min(need.bytes, largest_need());
  const std::lock_guard lock(mutex_);
  Count(place, -1);
  const bool shrinks = need.lane <= place.need_.lane && need.bytes <= place.need_.bytes;
  const bool fits = shrinks || RoomFor(place, need) == Room::kEnough;
  if (fits) place.need_ = need;
  Count(place, 1);
  LetNextEnter();
  return fits;
}

void Admission::Dismiss(const std::string& key) {
  const std::lock_guard lock(mutex_);
  for (auto& [name, team] : teams_) {
    for (std::list<Place*>& queue : team.waiting) {
      for (auto next = queue.begin(); next != queue.end();) {
        Place& place = **next++;
        if (place.key_ != key) continue;
        EndWait(place);
        place.state_ = Place::State::kOutside;
      }
    }
  }
  LetNextEnter();
}

absl::Status Admission::RefuseAsTooLarge() {
  ++too_large_;
  return FailedPrecondition(
      "the sources of this query need more than the %s of memory that the server allows one query; "
      "ask about fewer at a time",
      HumanQuantity(static_cast<double>(largest_need()), "B"));
}

AdmissionCounts Admission::counts() const {
  const std::lock_guard lock(mutex_);
  AdmissionCounts counts = {.reserved_bytes = bytes_,
                            .outbox_bytes = options_.outbox_bytes - outbox_bytes_left_,
                            .too_large = too_large_};
  for (const auto& [name, team] : teams_) {
    auto& lanes = counts.teams[name] = team.counts;
    for (size_t i = 0; i < lanes.size(); ++i) lanes[i].waiting = std::ssize(team.waiting[i]);
  }
  return counts;
}

void Admission::Leave(Place& place) {
  // Nobody else changes a place that is outside.
  if (place.state_ == Place::State::kOutside) return;
  const std::lock_guard lock(mutex_);
  if (place.waits()) EndWait(place);
  if (place.runs()) Count(place, -1);
  LetNextEnter();
}

Admission::Room Admission::RoomFor(const Place& place, const MemoryNeed& need) {
  const TeamQueues& team = teams_[place.team_];
  const int64_t in_lane = team.counts[IndexOfLane(need.lane)].running;
  const bool small = need.lane == Lane::kSmallScan;
  if (in_lane >= options_.max_running ||
      (in_lane > 0 && team.bytes + need.bytes > options_.memory_bytes / 2))
    return Room::kTeamHasItsShare;
  // A comparison may hold its memory while it waits for a small scan on another server. So one of
  // those can always run, or two servers could wait for each other.
  if (running_ == 0 || (small && small_running_ == 0)) return Room::kEnough;
  const int64_t grown = options_.resident_bytes() - resident_when_idle_;
  const bool fits = std::max(bytes_, grown) + need.bytes <= options_.memory_bytes &&
                    (small || bytes_ - small_bytes_ + need.bytes <= largest_need());
  return fits ? Room::kEnough : Room::kServerIsFull;
}

void Admission::Count(const Place& place, int sign) {
  TeamQueues& team = teams_[place.team_];
  team.counts[IndexOfLane(place.need_.lane)].running += sign;
  team.bytes += sign * place.need_.bytes;
  bytes_ += sign * place.need_.bytes;
  running_ += sign;
  if (place.need_.lane != Lane::kSmallScan) return;
  small_bytes_ += sign * place.need_.bytes;
  small_running_ += sign;
}

void Admission::Enter(Place& place) {
  if (running_ == 0) resident_when_idle_ = options_.resident_bytes();
  TeamQueues& team = teams_[place.team_];
  ++team.counts[IndexOfLane(place.need_.lane)].entered;
  team.last_turn = ++turns_;
  Count(place, 1);
  place.state_ = Place::State::kRunning;
}

void Admission::EndWait(Place& place) {
  TeamQueues& team = teams_[place.team_];
  team.waiting[IndexOfLane(place.need_.lane)].remove(&place);
  LaneCounts& counts = team.counts[IndexOfLane(place.need_.lane)];
  ++counts.waits;
  counts.wait_seconds +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - place.since_).count();
}

void Admission::LetNextEnter() {
  // Enters the first in turn of these lanes. Those behind it may not pass it, or a large one would
  // wait for ever.
  const auto enter_next = [&](std::initializer_list<Lane> lanes) -> std::optional<Room> {
    Place* next = nullptr;
    Room room_of_next = Room::kEnough;
    std::tuple<int64_t, int64_t, std::chrono::steady_clock::time_point> first;
    for (auto& [name, team] : teams_) {
      for (const Lane lane : lanes) {
        if (team.waiting[IndexOfLane(lane)].empty()) continue;
        Place* head = team.waiting[IndexOfLane(lane)].front();
        const Room room = RoomFor(*head, head->need_);
        const std::tuple order(team.counts[IndexOfLane(lane)].running, team.last_turn,
                               head->since_);
        if (room == Room::kTeamHasItsShare || (next != nullptr && order >= first)) continue;
        next = head;
        room_of_next = room;
        first = order;
      }
    }
    if (next == nullptr) return std::nullopt;
    if (room_of_next == Room::kEnough) {
      EndWait(*next);
      Enter(*next);
    }
    return room_of_next;
  };
  while (enter_next({Lane::kSmallScan}) == Room::kEnough) {
  }
  std::optional<Room> room = Room::kEnough;
  while (room == Room::kEnough) room = enter_next({Lane::kComparison, Lane::kScan});
  keeps_room_ = room.has_value();
}

}  // namespace purlin
