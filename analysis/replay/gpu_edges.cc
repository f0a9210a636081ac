#include "analysis/replay/gpu_edges.h"

#include <algorithm>

#include "analysis/operators/copy_route.h"
#include "analysis/operators/steps.h"
#include "base/cancellation.h"

namespace purlin {

GpuEdges::GpuEdges(GraphDraft& draft, const UsualDelays& usual)
    : draft_(draft), activity_(draft.input.activity), usual_(usual) {
  for (const RankCollectives& member : draft_.input.collectives) {
    for (const CollectiveSequence& sequence : member.sequences) {
      for (const CollectiveCall& call : sequence.calls) {
        port_kinds_[static_cast<int32_t>(call.event)] = &member.kinds[call.kind];
      }
    }
  }
}

// A copy to an idle GPU that begins long after its call did. The host pinned or staged the memory
// meanwhile, which it would also do if it did not wait for the copy.
bool GpuEdges::IsStaged(const GpuEvent& event, const ReplayEdge& decides) const {
  if (decides.from != draft_.calls[event.cause].start || decides.delay < kLongStretchNs)
    return false;
  const int32_t last = draft_.order.LastEndedBy(event.start);
  return (last == kNoEvent || activity_.events[last].end <= draft_.CallOf(event)->start) &&
         RouteOfCopy(activity_.NameOf(event)).direction == CopyRoute::Direction::kHostToDevice;
}

void GpuEdges::AddEvent(int32_t index, uint32_t host_node) {
  UnwindIfCancelled();
  const GpuEvent& event = activity_.events[index];
  const double start = draft_.At(event.start);
  const auto edges = [&] { return draft_.writer.PendingEdges(); };
  if (draft_.CallOf(event) != nullptr) {
    const GraphDraft::CallNodes& call = draft_.calls[event.cause];
    if (call.end != kNoNode) {
      draft_.AddEdge(call.end, usual_.latency);
    } else if (call.start != kNoNode) {
      draft_.AddEdge(call.start, usual_.latency,
                     draft_.labels.OfCall(TimeKind::kLaunch, event.cause));
    }
  }
  const bool launched = !edges().empty();
  if (const int32_t before = draft_.order.Predecessor(index); before != kNoEvent) {
    draft_.AddEdge(draft_.node_of_event[before], usual_.gap);
  }
  const auto deciding = [&] {
    return std::ranges::max_element(edges(), [&](auto& a, auto& b) {
      return draft_.TimeOf(a.from) + a.delay < draft_.TimeOf(b.from) + b.delay;
    });
  };
  const auto ready = [&] {
    return edges().empty() ? 0
                           : std::min(start, draft_.TimeOf(deciding()->from) + deciding()->delay);
  };
  const int64_t ready_at = event.start - static_cast<int64_t>(start - ready());
  for (const int32_t other : draft_.order.TakeAwaited(index, ready_at)) {
    draft_.AddEdge(draft_.node_of_event[other], usual_.gap);
  }
  // With no launch to go by, work that began late followed whatever happened last.
  if (!launched && (edges().empty() || start - ready() > kMaxLatencyNs)) {
    const int32_t last = draft_.order.LastEndedBy(event.start);
    if (last != kNoEvent) draft_.AddEdge(draft_.node_of_event[last], 0);
    draft_.AddEdge(draft_.TimeOf(host_node) <= start ? host_node : 0, 0);
  }
  ReplayEdge& decides = *deciding();
  decides.delay = start - draft_.TimeOf(decides.from);
  if (decides.delay > kMaxLatencyNs && decides.label == TimeLabeller::kLatency) {
    decides.label = TimeLabeller::kUnexplained;
  }
  if (launched && IsStaged(event, decides)) {
    decides.label = draft_.labels.OfSlowCall(event.cause);
    draft_.calls[event.cause].staging_ns = decides.delay;
  }
  for (ReplayEdge& edge : edges()) {
    edge.delay = std::min(edge.delay, start - draft_.TimeOf(edge.from));
  }
  const bool after_backlog =
      launched && decides.label == TimeLabeller::kUnexplained && draft_.IsBacklog(decides.delay);
  if (after_backlog) {
    draft_.backlog_end = draft_.AddNode(start);
    draft_.AddEdge(draft_.backlog_end, 0);
  }
  FinishEvent(index);
}

void GpuEdges::FinishEvent(int32_t index) {
  const GpuEvent& event = activity_.events[index];
  const auto port =
      event.work == KernelWork::kCommunication ? port_kinds_.find(index) : port_kinds_.end();
  const CollectiveKind* kind = port == port_kinds_.end() ? nullptr : port->second;
  const std::span<const int32_t> numbers = draft_.input.event_numbers;
  ReplayNode node{.duration = draft_.At(event.end) - draft_.At(event.start),
                  .label = draft_.labels.OfEvent(index, kind),
                  .event = numbers.empty() ? index : numbers[index]};
  if (kind != nullptr) {
    node.port = static_cast<int32_t>(draft_.graph.ports.size());
    const bool has_root = kind->name == "broadcast" || kind->name == "reduce" ||
                          kind->name == "gather" || kind->name == "scatter";
    draft_.graph.ports.push_back(
        {draft_.At(event.start), draft_.At(event.end), static_cast<uint32_t>(draft_.writer.size()),
         static_cast<uint32_t>(index), node.label, has_root || kind->IsPointToPoint(), node.event});
  }
  const int32_t step = draft_.marks.of_event[index];
  if (step != kNoStep && draft_.steps[step].first == kNoEvent) {
    const std::span<const ReplayEdge> edges = draft_.writer.PendingEdges();
    draft_.steps[step].first = index;
    draft_.steps[step].edges_of_first.assign(edges.begin(), edges.end());
  }
  draft_.node_of_event[index] = draft_.AddNode(draft_.At(event.end), node);
  draft_.order.NoteLaunch(index);
  ++draft_.launched;
  draft_.launched_ns += node.duration;
  if (!draft_.input.event_factors.empty()) {
    scaled_ns_.resize(draft_.graph.labels.size());
    scaled_ns_[node.label].first += node.duration;
    scaled_ns_[node.label].second += node.duration * draft_.input.event_factors[index];
  }
  if (step == kNoStep) return;
  draft_.steps[step].last[event.StreamOf()] = index;
  if (draft_.marks.steady[step]) draft_.Count(node.label, node.duration, 1);
}

void GpuEdges::SetFactors() {
  for (size_t i = 0; i < scaled_ns_.size(); ++i) {
    if (scaled_ns_[i].first > 0)
      draft_.graph.uses[i].factor = scaled_ns_[i].second / scaled_ns_[i].first;
  }
}

}  // namespace purlin
