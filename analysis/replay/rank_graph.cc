#include "analysis/replay/rank_graph.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/replay/gpu_edges.h"
#include "analysis/replay/host_edges.h"
#include "base/cancellation.h"

namespace purlin {
namespace {

// A stream's events stay in the order in which they ran.
std::vector<PlacedEvent> OrderLaunches(const GraphDraft& draft, std::span<const HostPoint> points) {
  const Activity& activity = draft.input.activity;
  std::vector<uint32_t> end_of_call(activity.spans.size());
  for (size_t i = 0; i < points.size(); ++i) {
    if (points[i].kind == HostPoint::Kind::kCallEnd) end_of_call[points[i].index] = i;
  }
  std::vector<PlacedEvent> launches(activity.events.size());
  std::map<StreamId, uint32_t> following;
  for (auto i = static_cast<int32_t>(launches.size()) - 1; i >= 0; --i) {
    const GpuEvent& event = activity.events[i];
    uint32_t place = 0;
    if (draft.CallOf(event) != nullptr) {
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

uint32_t AddLatestOf(GraphDraft& draft, std::span<const uint32_t> nodes) {
  double time = 0;
  for (const uint32_t node : nodes) {
    draft.AddEdge(node, 0);
    time = std::max(time, draft.TimeOf(node));
  }
  return draft.AddNode(time);
}

void AddSteps(GraphDraft& draft, bool has_host) {
  uint32_t previous = 0;
  for (size_t i = 0; i < draft.steps.size(); ++i) {
    auto& [step, earlier, last, first, edges_of_first] = draft.steps[i];
    std::vector<uint32_t> ends = {step.host_end};
    double gpu_end = 0;
    for (const auto& [stream, event] : last) {
      ends.push_back(draft.node_of_event[event]);
      gpu_end = std::max(gpu_end, draft.TimeOf(ends.back()));
    }
    std::vector<uint32_t> starts = {step.host_start, previous};
    if (i == 0 && draft.TimeOf(draft.backlog_end) < gpu_end) starts.push_back(draft.backlog_end);
    for (const int32_t event : earlier) {
      // Work that outlasts the step, such as a persistent kernel, does not hold it back.
      if (draft.marks.of_event[event] != static_cast<int32_t>(i) &&
          draft.TimeOf(draft.node_of_event[event]) < gpu_end) {
        starts.push_back(draft.node_of_event[event]);
      }
    }
    if (!has_host && i == 0 && first != kNoEvent) {
      // It begins with its first event, and so has that event's edges.
      for (const ReplayEdge& edge : edges_of_first) {
        draft.AddEdge(edge.from, edge.delay, edge.label);
      }
      starts.push_back(draft.AddNode(draft.At(draft.input.activity.events[first].start)));
    }
    step.start = AddLatestOf(draft, starts);
    ends.push_back(step.start);
    previous = step.end = AddLatestOf(draft, ends);
    step.recorded_start = draft.TimeOf(step.start);
    step.recorded_ns = draft.TimeOf(step.end) - draft.TimeOf(step.start);
    if (draft.marks.steady[i]) draft.graph.steps.push_back(step);
  }
  for (const int32_t step : draft.marks.of_event) {
    draft.graph.in_steady_step.push_back(step != kNoStep && draft.marks.steady[step]);
  }
}

void AddEventsAndPoints(GraphDraft& draft, std::span<const HostPoint> points) {
  // Without a host, events are taken in the order of their starts.
  const std::vector<PlacedEvent> launches =
      points.empty() ? std::vector<PlacedEvent>() : OrderLaunches(draft, points);
  const UsualDelays usual = UsualDelays::Of(draft, launches);
  GpuEdges gpu(draft, usual);
  HostEdges host(draft, usual);
  const size_t events = draft.input.activity.events.size();
  // A few more nodes mark the steps, and the end of a backlog.
  draft.writer.Reserve(events + points.size() + 2 * draft.steps.size() + 64);
  draft.AddNode(0);
  size_t point = 0;
  const auto add_points_before = [&](size_t place) {
    for (; point < place; ++point) {
      UnwindIfCancelled();
      host.AddPoint(points[point]);
    }
  };
  for (size_t i = 0; i < events; ++i) {
    const PlacedEvent launch =
        launches.empty() ? PlacedEvent{0, static_cast<int32_t>(i)} : launches[i];
    add_points_before(launch.place);
    gpu.AddEvent(launch.event, host.main_node());
  }
  add_points_before(points.size());
  gpu.SetFactors();
}

}  // namespace

absl::StatusOr<RankGraph> BuildRankGraph(const GraphInput& input) {
  const Activity& activity = input.activity;
  RankGraph graph;
  GraphDraft draft(input, graph);
  if (std::ranges::count(draft.marks.steady, true) == 0) return graph;
  graph.batches = draft.marks.batches;
  graph.has_marked_steps = !draft.marks.host.empty();
  graph.has_kernels = !activity.events.empty();
  graph.has_calls = std::ranges::any_of(
      activity.events, [&](const GpuEvent& event) { return draft.CallOf(event) != nullptr; });
  std::vector<HostPoint> points;
  if (graph.has_calls || !graph.has_kernels) {
    points = FindHostPoints(activity, draft.marks.host, draft.exchanges);
  }
  if (points.empty() && !graph.has_kernels) return graph;
  graph.origin = std::min(points.empty() ? INT64_MAX : points[0].time,
                          graph.has_kernels ? activity.events[0].start : INT64_MAX);
  AddEventsAndPoints(draft, points);
  AddSteps(draft, !points.empty());
  ASSIGN_OR_RETURN(graph.dependencies, std::move(draft.writer).Finish());
  return graph;
}

}  // namespace purlin
