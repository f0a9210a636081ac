#include "analysis/replay/rank_graph.h"

#include <algorithm>
#include <utility>

#include "analysis/replay/gpu_edges.h"
#include "analysis/replay/host_edges.h"
#include "base/cancellation.h"

namespace purlin {
namespace {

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

void AddEventsAndPoints(GraphDraft& draft, const GraphOutline& outline) {
  const std::vector<HostPoint>& points = outline.points;
  const std::vector<PlacedEvent>& launches = outline.launches;
  GpuEdges gpu(draft, outline.usual);
  HostEdges host(draft, outline.usual);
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
  return BuildRankGraph(input, GraphOutline::Of(input.activity, input.step_ranges, input.phase));
}

absl::StatusOr<RankGraph> BuildRankGraph(const GraphInput& input, const GraphOutline& outline) {
  RankGraph graph;
  GraphDraft draft(input, outline, graph);
  if (std::ranges::count(outline.marks.steady, true) == 0) return graph;
  graph.batches = outline.marks.batches;
  graph.has_marked_steps = !outline.marks.host.empty();
  graph.has_kernels = !input.activity.events.empty();
  graph.has_calls = outline.has_calls;
  if (!outline.origin) return graph;
  graph.origin = *outline.origin;
  AddEventsAndPoints(draft, outline);
  AddSteps(draft, !outline.points.empty());
  ASSIGN_OR_RETURN(graph.dependencies, std::move(draft.writer).Finish());
  return graph;
}

}  // namespace purlin
