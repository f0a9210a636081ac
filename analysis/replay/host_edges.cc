#include "analysis/replay/host_edges.h"

#include <algorithm>
#include <utility>

#include "analysis/operators/call_roles.h"

namespace purlin {
namespace {

// What a blocking call costs when there is nothing to wait for.
constexpr double kBlockingCallNs = 5'000;
// A launch found the queue full if about as much work was outstanding as there ever was, and it
// took several times as long as a quick launch. Real queues hold hundreds of launches. By
// judgement.
constexpr int64_t kMinQueueDepth = 16;
constexpr double kFullQueueShare = 0.8;
constexpr double kBlockedLaunchFactor = 4;

}  // namespace

bool HostEdges::InSteadyStep() const { return step_ != kNoStep && draft_.marks.steady[step_]; }

void HostEdges::AddHostEdge(const HostPoint& point, double ns, uint32_t label, int64_t count) {
  draft_.AddEdge(timelines_[point.timeline].node, ns, label, ReplayEdge::Role::kHost);
  if (!InSteadyStep()) return;
  draft_.Count(label, ns, count);
  if (point.timeline > 0) return;
  draft_.steps[step_].step.host_ns[static_cast<size_t>(draft_.graph.labels[label].kind)] += ns;
}

// The event whose end made room for a launch that found the queue full.
int32_t HostEdges::EventThatMadeRoom(const HostSpan& call) const {
  const auto quick = usual_.quick_launch.find(call.name);
  const bool full = usual_.queue_depth >= kMinQueueDepth && quick != usual_.quick_launch.end() &&
                    draft_.At(call.end) - draft_.At(call.start) >
                        kBlockedLaunchFactor * std::max(quick->second, kBlockingCallNs) &&
                    static_cast<double>(usual_.Outstanding(draft_.launched + 1, call.end)) >=
                        kFullQueueShare * static_cast<double>(usual_.queue_depth);
  const int32_t event = full ? draft_.order.LastEndedBy(call.end) : kNoEvent;
  if (event == kNoEvent) return kNoEvent;
  const GpuEvent& done = activity_.events[event];
  return done.end > call.start && draft_.CallOf(done) != &call ? event : kNoEvent;
}

// As when the runtime first has to load the kernel's code. No graph would remove that.
bool HostEdges::IsSlowLaunch(const HostPoint& point, double ns) const {
  return ns >= kLongStretchNs &&
         (point.effect == CallEffect::kLaunch || point.effect == CallEffect::kCopy) &&
         RoleOfCall(activity_.NameOf(activity_.spans[point.index])) != CallRole::kLaunchesGraph;
}

void HostEdges::AddCallEdges(const HostPoint& point, double ns) {
  using enum CallEffect;
  const CallEffect effect = point.effect;
  const bool allocates = effect == kAllocate || effect == kFree;
  std::vector<int32_t>& awaited = timelines_[point.timeline].awaited;
  awaited = draft_.order.AwaitedByCall(point.index, effect);
  TimeKind kind = TimeKind::kLaunch;
  if (allocates) {
    kind = TimeKind::kAllocator;
  } else if (effect == kCpuOperator || effect == kLostLaunch) {
    const Timeline& line = timelines_[point.timeline];
    const bool is_own = effect == kCpuOperator && line.input == kNoSpan;
    AddHostEdge(point, ns,
                is_own ? draft_.labels.OfCall(TimeKind::kHost, point.index)
                       : draft_.labels.OfStretch(*line.last, point, line.input),
                is_own ? 1 : 0);
    return;
  } else if (!awaited.empty() || Synchronises(effect)) {
    kind = TimeKind::kSync;
  } else if (const int32_t room = EventThatMadeRoom(activity_.spans[point.index]);
             room != kNoEvent) {
    AddHostEdge(point, std::min(ns, usual_.quick_launch.at(activity_.spans[point.index].name)),
                draft_.labels.OfCall(kind, point.index), 1);
    draft_.AddEdge(draft_.node_of_event[room],
                   draft_.At(point.time) - draft_.TimeOf(draft_.node_of_event[room]));
    return;
  } else if (IsSlowLaunch(point, ns)) {
    AddHostEdge(point, ns, draft_.labels.OfSlowCall(point.index), 1);
    return;
  }
  const uint32_t label = draft_.labels.OfCall(kind, point.index);
  double after = ns;  // what is left of the call once the GPU is done
  for (const int32_t event : awaited) {
    after = std::min(after, draft_.At(point.time) - draft_.TimeOf(draft_.node_of_event[event]));
  }
  const bool waited = after < ns;
  const double own = !waited     ? ns
                     : allocates ? std::max(after, 0.0)
                                 : std::min(ns, kBlockingCallNs);
  // A call that went on waiting after all recorded work had ended waited for something else.
  const bool unexplained = kind == TimeKind::kSync && after > kLongStretchNs;
  if (unexplained && !waited) {
    AddHostEdge(point, kBlockingCallNs, label, 1);
    draft_.AddEdge(timelines_[point.timeline].node, ns, TimeLabeller::kUnexplained);
    if (draft_.IsBacklog(ns)) draft_.backlog_end = draft_.writer.size();
    return;
  }
  AddHostEdge(point, own, label, 1);
  const double staging = waited ? std::min(ns, draft_.calls[point.index].staging_ns) : 0;
  if (staging > 0) AddHostEdge(point, staging, draft_.labels.OfSlowCall(point.index), 1);
  // Waiting for unrecorded work is no part of a step.
  const double in_step = std::min(ns, draft_.At(point.time) - draft_.TimeOf(draft_.backlog_end));
  if (InSteadyStep()) draft_.Count(label, std::max(0.0, in_step - own - staging), 0);
  for (const int32_t event : awaited) {
    const double delay = waited ? after : std::min(after, kBlockingCallNs);
    draft_.AddEdge(draft_.node_of_event[event], delay,
                   unexplained ? TimeLabeller::kUnexplained : label, ReplayEdge::Role::kBlocks);
  }
}

bool HostEdges::IsOccupied(const Timeline& line) {
  return line.input != kNoSpan ||
         (line.last != nullptr && line.last->kind == HostPoint::Kind::kCallStart);
}

// Its ends on different hosts lie far apart, so the aligned clocks decide its transfer time.
void HostEdges::StartExchange(const HostPoint& point, Timeline& line) {
  const HostExchange& exchange = draft_.exchanges[point.index];
  const HostSpan& span = activity_.spans[exchange.span];
  uint32_t leads_up = TimeLabeller::kLatency;
  if (!IsOccupied(line)) {
    AdvanceTimeline(point, line);
  } else if (line.input == kNoSpan && line.last->effect == CallEffect::kCpuOperator) {
    leads_up = draft_.labels.OfCall(TimeKind::kHost, line.last->index);
  }
  line.in_exchange = line.in_exchange || !exchange.on_worker;
  draft_.AddEdge(line.node, draft_.At(span.start) - draft_.TimeOf(line.node), leads_up);
  // The message holds what the GPU computed, so removing the wait before it would not send it
  // sooner.
  for (const int32_t event : line.awaited) {
    draft_.AddEdge(
        draft_.node_of_event[event],
        std::min(0.0, draft_.At(span.start) - draft_.TimeOf(draft_.node_of_event[event])));
  }
  const ReplayNode node{.duration = draft_.At(span.end) - draft_.At(span.start),
                        .label = draft_.labels.OfExchange(exchange),
                        .port = static_cast<int32_t>(draft_.graph.ports.size())};
  const auto number = static_cast<uint32_t>(activity_.events.size() + point.index);
  node_of_exchange_[point.index] = draft_.AddNode(draft_.At(span.end), node);
  draft_.graph.ports.push_back({draft_.At(span.start), draft_.At(span.end),
                                node_of_exchange_[point.index], number, node.label, true});
  if (InSteadyStep()) draft_.Count(node.label, node.duration, 1);
  if (exchange.kind.name.empty()) return;
  RankCollectives& all = draft_.graph.host_collectives;
  const auto [kind, is_new] = host_kinds_.try_emplace(exchange.kind, all.kinds.size());
  if (is_new) all.kinds.push_back(exchange.kind);
  if (all.sequences.empty()) all.sequences.push_back({"the hosts"});
  all.sequences[0].calls.push_back({kind->second, kNullInt, span.start, span.end, number});
}

// No trace shows who waits for a worker. The main thread did if it had been still for a while, or
// ever since the exchange began. Otherwise it is taken to wait at the end of its step.
void HostEdges::EndExchange(const HostPoint& point, Timeline& line) {
  const HostExchange& exchange = draft_.exchanges[point.index];
  const bool still = draft_.At(point.time) - draft_.TimeOf(line.node) >= kMaxLatencyNs ||
                     line.call_start <= activity_.spans[exchange.span].start;
  if (exchange.on_worker && (IsOccupied(line) || !still)) {
    ended_exchanges_.push_back(node_of_exchange_[point.index]);
    return;
  }
  if (!exchange.on_worker) line.in_exchange = false;
  draft_.AddEdge(line.node, 0, TimeLabeller::kLatency, ReplayEdge::Role::kHost);
  draft_.AddEdge(node_of_exchange_[point.index], 0);
  line.node = draft_.AddNode(draft_.At(point.time));
  line.last = &point;
}

void HostEdges::AddPoint(const HostPoint& point) {
  if (point.timeline >= timelines_.size()) timelines_.resize(point.timeline + 1);
  Timeline& line = timelines_[point.timeline];
  if (point.kind == HostPoint::Kind::kExchangeStart) {
    StartExchange(point, line);
  } else if (point.kind == HostPoint::Kind::kExchangeEnd) {
    EndExchange(point, line);
  } else {
    AdvanceTimeline(point, line);
  }
}

void HostEdges::AdvanceTimeline(const HostPoint& point, Timeline& line) {
  using enum HostPoint::Kind;
  const double time = draft_.At(point.time);
  const double ns = time - draft_.TimeOf(line.node);
  const uint32_t main = timelines_[0].node;
  if (point.kind == kStepEnd) {
    for (const uint32_t ended : std::exchange(ended_exchanges_, {})) draft_.AddEdge(ended, 0);
  }
  if (line.in_exchange) {
    // What MPI does to the GPU meanwhile is within the exchange's own time.
    draft_.AddEdge(line.node, 0, TimeLabeller::kLatency, ReplayEdge::Role::kHost);
  } else if (point.kind == kCallEnd) {
    AddCallEdges(point, ns);
  } else if (point.timeline > 0 && (line.last == nullptr || ns >= kLongStretchNs) &&
             main > line.node && line.input == kNoSpan) {
    // A helper thread that has been idle was given its work by the main one.
    draft_.AddEdge(line.node, 0);
    draft_.AddEdge(main, time - draft_.TimeOf(main),
                   draft_.labels.OfStretch(*timelines_[0].last, point, kNoSpan));
  } else if (line.last == nullptr) {
    draft_.AddEdge(0, time, TimeLabeller::kUnexplained, ReplayEdge::Role::kHost);
  } else {
    const uint32_t label = draft_.labels.OfStretch(*line.last, point, line.input);
    AddHostEdge(point, ns, label, draft_.graph.labels[label].kind == TimeKind::kLaunch ? 0 : 1);
  }
  line.node = draft_.AddNode(time);
  line.last = &point;
  switch (point.kind) {
    case kCallStart:
      draft_.calls[point.index].start = line.node;
      line.call_start = point.time;
      break;
    case kCallEnd:
      draft_.calls[point.index].end = line.node;
      draft_.order.NoteCall(point.index, point.effect);
      break;
    case kInputStart:
      if (line.input == kNoSpan) line.input = point.index;
      break;
    case kInputEnd:
      if (line.input == point.index) line.input = kNoSpan;
      break;
    case kStepStart:
      step_ = point.index;
      draft_.steps[step_].step.host_start = line.node;
      draft_.steps[step_].earlier = draft_.order.Tails();
      break;
    case kStepEnd:
      draft_.steps[point.index].step.host_end = line.node;
      if (step_ == point.index) step_ = kNoStep;
      break;
    case kExchangeStart:
    case kExchangeEnd:
      break;
  }
}

}  // namespace purlin
