#include "analysis/timeline/whole_timeline.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace purlin {
namespace {

// The path's own rank, and the one that it most often waits for.
constexpr size_t kRanksAlwaysOpen = 2;

int64_t SlicesIn(const TimelineView& view) {
  int64_t slices = 0;
  for (const std::vector<LaneSlice>& row : view.rows) slices += std::ssize(row);
  return slices;
}

bool HasSums(const TimelineView& view) {
  return std::ranges::any_of(
      view.rows, [](const auto& row) { return std::ranges::any_of(row, &LaneSlice::summed); });
}

}  // namespace

absl::StatusOr<WholeTimeline> WholeTimeline::Of(Timeline& timeline,
                                                const TimelineOverview& overview,
                                                const WholeTimelineLimits& limits) {
  using enum TimelineRow::Of;
  std::vector<TimelineRank> ranks = overview.ranks;
  std::ranges::stable_sort(ranks, std::greater(), &TimelineRank::critical_ns);
  ranks.resize(std::min(ranks.size(), limits.ranks));
  WholeTimeline whole = {.rows = {{kPath}, {kSteps}}};
  int64_t slices = 0;
  for (const TimelineRank& rank : ranks) {
    whole.ranks.push_back(rank.number);
    whole.rows.push_back({kLane, rank.number});
    if (rank.critical_ns > 0) whole.rows.push_back({kPathOnRank, rank.number});
    slices += rank.slices;
    if (whole.ranks.size() > kRanksAlwaysOpen && slices > limits.slices / 2) continue;
    ASSIGN_OR_RETURN(std::vector<TimelineLane> lanes, timeline.LanesOf(rank.number));
    if (whole.lanes.size() + lanes.size() > limits.lanes) continue;
    for (TimelineLane& lane : lanes) {
      whole.rows.push_back(lane.row);
      whole.lanes.push_back(std::move(lane));
    }
  }
  std::ranges::sort(whole.ranks);

  // A cell shows a slice and a sum of each kind at most, so this level fits. Each further one has
  // about twice as much at most, which bounds the work of the one that is too much.
  const Interval all = {0, timeline.length_ns()};
  const int64_t cells = limits.slices / static_cast<int64_t>((kSliceKinds + 1) * whole.rows.size());
  whole.level = LevelFor(all.end, std::max<int64_t>(1, cells - 1));
  ASSIGN_OR_RETURN(whole.view, timeline.View(whole.rows, all, whole.level));
  for (; whole.level > 0 && HasSums(whole.view); --whole.level) {
    ASSIGN_OR_RETURN(TimelineView finer, timeline.View(whole.rows, all, whole.level - 1));
    if (SlicesIn(finer) > limits.slices) return whole;
    whole.view = std::move(finer);
  }
  whole.level = 0;
  return whole;
}

}  // namespace purlin
