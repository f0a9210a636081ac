// A job's ranks, threads and streams on one clock, with its critical path, at any resolution.
//
//   ASSIGN_OR_RETURN(Timeline timeline, Timeline::Open(workload, {}));
//   ASSIGN_OR_RETURN(const TimelineView view,
//                    timeline.View(rows, {0, timeline.length_ns()}, LevelFor(length, 500)));
//
// The first question scans the job once (job_lanes.h), and leaves lanes in the job's ResultCache.
// Later ones read a few chunks for each row that they ask for (lane_layout.h), so their cost
// follows the view and not the job. What the cache has lost is made again: a rank's lanes from that
// rank.
//
// Times are nanoseconds from the start of the earliest rank.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/timeline/lane_reader.h"
#include "shard/workload.h"

namespace purlin {

struct TimelineOptions {
  std::vector<std::string> step_ranges;  // as RankSteps::Of takes them
  // What the scan puts in the cache, in equal shares for the ranks, so that one large job does not
  // push out every other result. A rank's first bytes serve a view of its whole summary. The rest
  // is made when it is first looked at.
  size_t bytes_kept_by_scan = size_t{512} << 20;
};

// What decides where a rank stands against the largest group of ranks that collectives tie.
enum class RankAlignment : uint8_t {
  kCollectives,
  kOwnClock,  // which may be off by any amount
  kStart,     // its clock is plainly another, so the two begin together
  kNoTimes,
};

struct TimelineRank {
  int number = 0;
  std::string host;
  int64_t start_ns = 0;
  int64_t length_ns = 0;
  int64_t slices = 0;
  int64_t critical_ns = 0;  // of the critical path, on this rank
  RankAlignment alignment = RankAlignment::kOwnClock;
  std::optional<int> tied_to;           // the first rank of its group, if it is in one
  double clock_error_ns = kNullDouble;  // within that group, as JobReplay::ClockErrors gives it
};

struct TimelineOverview {
  // The time of the critical path under one name.
  struct Part {
    TimeKind kind{};
    std::string name;
    int64_t ns = 0;
  };

  std::vector<TimelineRank> ranks;
  std::vector<Part> parts;  // the longest hundred
  // The path leads to the ends of this rank's steady steps. It has the median step.
  int path_rank = 0;
  int64_t steps = 0;  // 0 if none is marked, and the path is that of the whole recording
  double replay_error_percent = kNullDouble;
  bool has_calls = false;
  bool under_counters = false;
};

// A row of a view.
struct TimelineRow {
  enum class Of : uint8_t { kLane, kPathOnRank, kPath, kSteps };

  Of of = Of::kLane;
  int rank = 0;  // for the first two
  int lane = 0;  // for the first. 0 is the rank's summary

  bool operator==(const TimelineRow&) const = default;
};

struct TimelineLane {
  TimelineRow row;
  LaneRole role{};
  std::string name;  // of its stream or thread
  int depth = 0;     // among the lanes of that stream or thread
  int64_t slices = 0;
};

struct TimelineView {
  std::vector<std::vector<LaneSlice>> rows;  // as they were asked for
  StringPool names;                          // of the slices
};

// A slice of a rank, or without one a slice of the job's own lanes.
struct SliceAddress {
  std::optional<int> rank;
  int64_t id = 0;
};

struct PlacedSlice {
  TimelineRow row;
  LaneSlice slice;
  std::string name;
};

// Texts that were not recorded are empty, and numbers are kNullInt.
struct SliceDetails {
  PlacedSlice itself;
  std::string kernel;  // its whole name
  std::string operator_name;
  std::string range;
  std::string shapes;
  std::string module;
  std::string python;
  int64_t dispatch = kNullInt;
  int64_t bytes = kNullInt;
  // The call that launched it, or the first hundred events that it launched.
  std::vector<PlacedSlice> linked;
  int64_t launched = kNullInt;
};

// For one query. Asking for a rank, a lane or a slice that the job lacks is NotFound.
class Timeline {
 public:
  // Of the workload's first job. If that has a cache and no ranks, any question that the cache
  // cannot answer is a FailedPrecondition.
  static absl::StatusOr<Timeline> Open(const Workload& workload, const TimelineOptions& options);

  int64_t length_ns() const { return job().length(); }
  std::vector<std::string> Warnings() const;

  absl::StatusOr<TimelineOverview> Overview() const;
  // Without the summary.
  absl::StatusOr<std::vector<TimelineLane>> LanesOf(int rank) const;
  // What `level` shows of the rows (slices.h), as far as it touches the window.
  absl::StatusOr<TimelineView> View(std::span<const TimelineRow> rows, Interval window, int level);

  // A piece of a summary or of the critical path gives the slice that it stands for, if any.
  absl::StatusOr<SliceDetails> Describe(SliceAddress address);
  // The longest slice of that name, or else of a name that contains the text. It is looked for on
  // the critical path and on one rank: first on `rank` if that is given, and else on the path's.
  absl::StatusOr<std::optional<SliceAddress>> Find(std::string_view text, std::optional<int> rank);

 private:
  Timeline(std::shared_ptr<const Workload> workload, LaneReader job_lanes)
      : workload_(std::move(workload)), job_lanes_(std::move(job_lanes)) {}

  const cached::JobTimeline& job() const { return job_lanes_.index().job(); }
  absl::StatusOr<int> PlaceOf(int rank) const;
  absl::StatusOr<LaneReader> OpenRank(int rank) const;

  std::shared_ptr<const Workload> workload_;  // has only that job, which has a cache
  LaneReader job_lanes_;
};

}  // namespace purlin
