#include "analysis/replay/graph_outline.h"

#include <algorithm>
#include <map>

namespace purlin {
namespace {

// A stream's events stay in the order in which they ran.
std::vector<PlacedEvent> OrderLaunches(const Activity& activity,
                                       std::span<const HostPoint> points) {
  std::vector<uint32_t> end_of_call(activity.spans.size());
  for (size_t i = 0; i < points.size(); ++i) {
    if (points[i].kind == HostPoint::Kind::kCallEnd) end_of_call[points[i].index] = i;
  }
  std::vector<PlacedEvent> launches(activity.events.size());
  std::map<StreamId, uint32_t> following;
  for (auto i = static_cast<int32_t>(launches.size()) - 1; i >= 0; --i) {
    const GpuEvent& event = activity.events[i];
    uint32_t place = 0;
    if (TimedCallOf(activity, event) != nullptr) {
      place = end_of_call[event.cause];
      place += event.start >= points[place].time ? 1 : 0;
    } else if (!event.unlinked) {
      place = std::ranges::upper_bound(points, event.start, {}, &HostPoint::time) - points.begin();
    }
    uint32_t& limit = following.try_emplace(event.StreamOf(), place).first->second;
    limit = std::min(limit, place);
    launches[i] = {limit, i};
  }
  std::ranges::stable_sort(launches);  // which is quick on the sorted stretches that traces have
  return launches;
}

}  // namespace

GraphOutline GraphOutline::Of(const Activity& activity, std::span<const std::string> step_ranges,
                              std::optional<ServingPhase> phase) {
  GraphOutline outline{
      .exchanges = FindHostExchanges(activity),
      .marks = MarkedSteps::Of({.activity = activity, .step_ranges = step_ranges, .phase = phase})};
  if (std::ranges::count(outline.marks.steady, true) == 0) return outline;
  const bool has_kernels = !activity.events.empty();
  outline.has_calls = std::ranges::any_of(activity.events, [&](const GpuEvent& event) {
    return TimedCallOf(activity, event) != nullptr;
  });
  std::vector<HostPoint>& points = outline.points;
  if (outline.has_calls || !has_kernels) {
    points = FindHostPoints(activity, outline.marks.host, outline.exchanges);
  }
  if (points.empty() && !has_kernels) return outline;
  outline.origin = std::min(points.empty() ? INT64_MAX : points[0].time,
                            has_kernels ? activity.events[0].start : INT64_MAX);
  if (!points.empty()) outline.launches = OrderLaunches(activity, points);
  outline.usual = UsualDelays::Of(activity, *outline.origin, outline.has_calls, outline.launches);
  return outline;
}

}  // namespace purlin
