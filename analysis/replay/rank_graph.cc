#include "analysis/replay/rank_graph.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/collectives/alignment.h"
#include "analysis/operators/call_roles.h"
#include "analysis/operators/copy_route.h"
#include "analysis/operators/steps.h"
#include "analysis/replay/host_timeline.h"
#include "analysis/replay/marked_steps.h"
#include "analysis/replay/stream_order.h"
#include "analysis/replay/time_labels.h"
#include "base/cancellation.h"
#include "base/statistics.h"
#include "base/strings.h"

namespace purlin {
namespace {

// Launch latencies, gaps between kernels and wake-ups are 1 to 30 us in the real traces that were
// at hand. A delay far above that has a cause which the trace does not hold.
constexpr double kMaxLatencyNs = 100'000;
// The usual delays of a rank are its medians, up to this.
constexpr double kMaxUsualDelayNs = 10'000;
// Between two queued kernels, where a recording has no such pair to measure.
constexpr double kDefaultGapNs = 1'500;
// What a blocking call costs when there is nothing to wait for.
constexpr double kBlockingCallNs = 5'000;
// A launch found the queue full if about as much work was outstanding as there ever was, and it
// took several times as long as a quick launch. Real queues hold hundreds of launches. By
// judgement.
constexpr int64_t kMinQueueDepth = 16;
constexpr double kMaxLaunchCallNs = 10'000;
constexpr double kFullQueueShare = 0.8;
constexpr double kBlockedLaunchFactor = 4;
// A wait this many times all GPU work before it is at the start of a recording. By judgement.
constexpr double kBacklogFactor = 10;

constexpr uint32_t kNoNode = UINT32_MAX;

class GraphBuilder {
 public:
  GraphBuilder(const GraphInput& input, RankGraph& graph)
      : input_(input),
        activity_(input.activity),
        graph_(graph),
        exchanges_(FindHostExchanges(activity_)),
        labels_(input, exchanges_, graph),
        order_(activity_),
        marks_(MarkedSteps::Of(input)),
        steps_(marks_.steady.size()),
        node_of_event_(activity_.events.size(), kNoNode),
        kind_of_event_(activity_.events.size()),
        calls_(activity_.spans.size()),
        node_of_exchange_(exchanges_.size(), kNoNode) {}

  void Build() {
    if (std::ranges::count(marks_.steady, true) == 0) return;
    graph_.batches = marks_.batches;
    graph_.has_marked_steps = !marks_.host.empty();
    graph_.has_kernels = !activity_.events.empty();
    graph_.has_calls = std::ranges::any_of(
        activity_.events, [&](const GpuEvent& event) { return CallOf(event) != nullptr; });
    if (graph_.has_calls || !graph_.has_kernels)
      points_ = FindHostPoints(activity_, marks_.host, exchanges_);
    if (points_.empty() && !graph_.has_kernels) return;
    origin_ = std::min(points_.empty() ? INT64_MAX : points_[0].time,
                       graph_.has_kernels ? activity_.events[0].start : INT64_MAX);
    AddNode(0);
    for (const RankCollectives& member : input_.collectives) {
      for (const CollectiveSequence& sequence : member.sequences) {
        for (const CollectiveCall& call : sequence.calls) {
          kind_of_event_[call.event] = &member.kinds[call.kind];
        }
      }
    }
    MeasureUsualDelays();
    const std::vector<std::pair<size_t, int32_t>> launches = OrderLaunches();
    auto next = launches.begin();
    for (size_t i = 0; i <= points_.size(); ++i) {
      UnwindIfCancelled();
      for (; next != launches.end() && next->first <= i; ++next) AddEvent(next->second);
      if (i < points_.size()) AddPoint(points_[i]);
    }
    AddSteps();
    for (size_t i = 0; i < scaled_ns_.size(); ++i) {
      if (scaled_ns_[i].first > 0)
        graph_.uses[i].factor = scaled_ns_[i].second / scaled_ns_[i].first;
    }
  }

 private:
  struct Timeline {
    const HostPoint* last = nullptr;
    uint32_t node = 0;
    int32_t input = kNoSpan;
    int64_t call_start = INT64_MIN;  // of its latest call
    std::vector<int32_t> awaited;    // the events that its latest call waited for
    bool in_exchange = false;        // one that blocks it
  };
  struct CallNodes {
    uint32_t start = kNoNode;
    uint32_t end = kNoNode;
    double staging_ns = 0;  // before its copy began
  };
  struct StepParts {
    ReplayStep step;
    std::vector<int32_t> earlier;      // the last events that were launched before it
    std::map<StreamId, int32_t> last;  // its own
    int32_t first = kNoEvent;
  };

  double At(int64_t time) const { return static_cast<double>(WrappingDifference(time, origin_)); }
  double TimeOf(uint32_t node) const { return nodes_[node].time; }
  const HostSpan* CallOf(const GpuEvent& event) const {
    const bool timed = event.cause != kNoSpan && activity_.spans[event.cause].start != kNullInt;
    return timed ? &activity_.spans[event.cause] : nullptr;
  }

  uint32_t AddNode(double time, ReplayNode node = {}) {
    node.edges_end = graph_.dependencies.edges.size();
    node.time = time;
    nodes_.push_back(node);
    return nodes_.size() - 1;
  }
  void AddEdge(uint32_t from, double delay, uint32_t label = TimeLabeller::kLatency,
               ReplayEdge::Role role = ReplayEdge::Role::kOther) {
    graph_.dependencies.edges.push_back({delay, from, label, role});
  }

  void MeasureUsualDelays() {
    std::vector<double> gaps;
    std::vector<double> latencies;
    std::map<StreamId, int64_t> free_at;
    for (const GpuEvent& event : activity_.events) {
      UnwindIfCancelled();
      const HostSpan* call = CallOf(event);
      int64_t& before = free_at.try_emplace(event.StreamOf(), origin_).first->second;
      if (call != nullptr && call->end >= before) {
        latencies.push_back(At(event.start) - At(call->end));
      } else if (call == nullptr || At(call->end) + kMaxUsualDelayNs < At(before)) {
        if (event.work != KernelWork::kCommunication) gaps.push_back(At(event.start) - At(before));
      }
      before = event.end;
      ends_.push_back(event.end);
      if (call == nullptr) continue;
      // In a recording whose queue is always full, no launch of a kernel shows its own cost.
      const auto [quick, is_new] = quick_launch_.try_emplace(call->name, kMaxLaunchCallNs);
      const double ns = At(call->end) - At(call->start);
      const bool first_graph =
          is_new && RoleOfCall(activity_.NameOf(*call)) == CallRole::kLaunchesGraph;
      quick->second = first_graph ? ns : std::min(quick->second, ns);
    }
    const auto usual = [](std::vector<double> delays) {
      return delays.empty() ? 0 : std::clamp(Median(std::move(delays)), 0.0, kMaxUsualDelayNs);
    };
    gap_ = gaps.empty() ? kDefaultGapNs : usual(std::move(gaps));
    latency_ = usual(std::move(latencies));
    std::ranges::sort(ends_);
  }

  int64_t Outstanding(int64_t launched, int64_t time) const {
    return launched - (std::ranges::upper_bound(ends_, time) - ends_.begin());
  }

  // Each event with the number of host points that come before it. A stream's events stay in the
  // order in which they ran.
  std::vector<std::pair<size_t, int32_t>> OrderLaunches() {
    std::vector<size_t> end_of_call(activity_.spans.size());
    for (size_t i = 0; i < points_.size(); ++i) {
      if (points_[i].kind == HostPoint::Kind::kCallEnd) end_of_call[points_[i].index] = i;
    }
    std::vector<std::pair<size_t, int32_t>> launches(activity_.events.size());
    std::map<StreamId, size_t> following;
    for (auto i = static_cast<int32_t>(launches.size()) - 1; i >= 0; --i) {
      const GpuEvent& event = activity_.events[i];
      size_t place = 0;
      if (CallOf(event) != nullptr) {
        place = end_of_call[event.cause];
        place += event.start >= points_[place].time ? 1 : 0;
      } else if (!event.unlinked) {
        place =
            std::ranges::upper_bound(points_, event.start, {}, &HostPoint::time) - points_.begin();
      }
      size_t& limit = following.try_emplace(event.StreamOf(), place).first->second;
      limit = std::min(limit, place);
      launches[i] = {limit, i};
    }
    std::ranges::sort(launches);
    for (int64_t i = 0; i < std::ssize(launches); ++i) {
      if (const HostSpan* call = CallOf(activity_.events[launches[i].second])) {
        queue_depth_ = std::max(queue_depth_, Outstanding(i, call->end));
      }
    }
    return launches;
  }

  // Some tracers leave out the work that was launched before the recording. It shows as a long wait
  // without a cause, when next to nothing has run yet.
  bool IsBacklog(double wait_ns) const {
    return wait_ns > std::max(kLongStretchNs, kBacklogFactor * launched_ns_);
  }

  // A copy to an idle GPU that begins long after its call did. The host pinned or staged the memory
  // meanwhile, which it would also do if it did not wait for the copy.
  bool IsStaged(const GpuEvent& event, const ReplayEdge& decides) const {
    if (decides.from != calls_[event.cause].start || decides.delay < kLongStretchNs) return false;
    const int32_t last = order_.LastEndedBy(event.start);
    return (last == kNoEvent || activity_.events[last].end <= CallOf(event)->start) &&
           RouteOfCopy(activity_.NameOf(event)).direction == CopyRoute::Direction::kHostToDevice;
  }

  void AddEvent(int32_t index) {
    UnwindIfCancelled();
    const GpuEvent& event = activity_.events[index];
    const double start = At(event.start);
    std::vector<ReplayEdge>& edges = graph_.dependencies.edges;
    const size_t first = edges.size();
    if (CallOf(event) != nullptr) {
      const CallNodes& call = calls_[event.cause];
      if (call.end != kNoNode) {
        AddEdge(call.end, latency_);
      } else if (call.start != kNoNode) {
        AddEdge(call.start, latency_, labels_.OfCall(TimeKind::kLaunch, event.cause));
      }
    }
    const bool launched = edges.size() > first;
    if (const int32_t before = order_.Predecessor(index); before != kNoEvent) {
      AddEdge(node_of_event_[before], gap_);
    }
    const auto deciding = [&] {
      return std::max_element(edges.begin() + first, edges.end(), [&](auto& a, auto& b) {
        return TimeOf(a.from) + a.delay < TimeOf(b.from) + b.delay;
      });
    };
    const auto ready = [&] {
      return edges.size() == first ? 0
                                   : std::min(start, TimeOf(deciding()->from) + deciding()->delay);
    };
    const int64_t ready_at = event.start - static_cast<int64_t>(start - ready());
    for (const int32_t other : order_.TakeAwaited(index, ready_at)) {
      AddEdge(node_of_event_[other], gap_);
    }
    // With no launch to go by, work that began late followed whatever happened last.
    if (!launched && (edges.size() == first || start - ready() > kMaxLatencyNs)) {
      const int32_t last = order_.LastEndedBy(event.start);
      if (last != kNoEvent) AddEdge(node_of_event_[last], 0);
      AddEdge(TimeOf(timelines_[0].node) <= start ? timelines_[0].node : 0, 0);
    }
    ReplayEdge& decides = *deciding();
    decides.delay = start - TimeOf(decides.from);
    if (decides.delay > kMaxLatencyNs && decides.label == TimeLabeller::kLatency) {
      decides.label = TimeLabeller::kUnexplained;
    }
    if (launched && IsStaged(event, decides)) {
      decides.label = labels_.OfSlowCall(event.cause);
      calls_[event.cause].staging_ns = decides.delay;
    }
    for (ReplayEdge& edge : std::span(edges).subspan(first)) {
      edge.delay = std::min(edge.delay, start - TimeOf(edge.from));
    }
    const bool after_backlog =
        launched && decides.label == TimeLabeller::kUnexplained && IsBacklog(decides.delay);
    if (after_backlog) {
      backlog_end_ = AddNode(start);
      AddEdge(backlog_end_, 0);
    }
    FinishEvent(index);
  }

  void FinishEvent(int32_t index) {
    const GpuEvent& event = activity_.events[index];
    const CollectiveKind* kind = kind_of_event_[index];
    ReplayNode node{.duration = At(event.end) - At(event.start),
                    .label = labels_.OfEvent(index, kind),
                    .event = index};
    if (kind != nullptr) {
      node.port = static_cast<int32_t>(graph_.ports.size());
      const bool has_root = kind->name == "broadcast" || kind->name == "reduce" ||
                            kind->name == "gather" || kind->name == "scatter";
      graph_.ports.push_back({At(event.start), At(event.end), static_cast<uint32_t>(nodes_.size()),
                              static_cast<uint32_t>(index), node.label,
                              has_root || kind->IsPointToPoint()});
    }
    node_of_event_[index] = AddNode(At(event.end), node);
    order_.NoteLaunch(index);
    ++launched_;
    launched_ns_ += node.duration;
    if (!input_.event_factors.empty()) {
      scaled_ns_.resize(graph_.labels.size());
      scaled_ns_[node.label].first += node.duration;
      scaled_ns_[node.label].second += node.duration * input_.event_factors[index];
    }
    const int32_t step = marks_.of_event[index];
    if (step == kNoStep) return;
    steps_[step].last[event.StreamOf()] = index;
    if (steps_[step].first == kNoEvent) steps_[step].first = index;
    if (marks_.steady[step]) Count(node.label, node.duration, 1);
  }

  void Count(uint32_t label, double ns, int64_t count) {
    graph_.uses[label].count += count;
    graph_.uses[label].ns += ns;
  }
  bool InSteadyStep() const { return step_ != kNoStep && marks_.steady[step_]; }

  void AddHostEdge(const HostPoint& point, double ns, uint32_t label, int64_t count) {
    AddEdge(timelines_[point.timeline].node, ns, label, ReplayEdge::Role::kHost);
    if (!InSteadyStep()) return;
    Count(label, ns, count);
    if (point.timeline > 0) return;
    steps_[step_].step.host_ns[static_cast<size_t>(graph_.labels[label].kind)] += ns;
  }

  // The event whose end made room for a launch that found the queue full.
  int32_t EventThatMadeRoom(const HostSpan& call) const {
    const auto quick = quick_launch_.find(call.name);
    const bool full = queue_depth_ >= kMinQueueDepth && quick != quick_launch_.end() &&
                      At(call.end) - At(call.start) >
                          kBlockedLaunchFactor * std::max(quick->second, kBlockingCallNs) &&
                      static_cast<double>(Outstanding(launched_ + 1, call.end)) >=
                          kFullQueueShare * static_cast<double>(queue_depth_);
    const int32_t event = full ? order_.LastEndedBy(call.end) : kNoEvent;
    if (event == kNoEvent) return kNoEvent;
    const GpuEvent& done = activity_.events[event];
    return done.end > call.start && CallOf(done) != &call ? event : kNoEvent;
  }

  // As when the runtime first has to load the kernel's code. No graph would remove that.
  bool IsSlowLaunch(const HostPoint& point, double ns) const {
    return ns >= kLongStretchNs &&
           (point.effect == CallEffect::kLaunch || point.effect == CallEffect::kCopy) &&
           RoleOfCall(activity_.NameOf(activity_.spans[point.index])) != CallRole::kLaunchesGraph;
  }

  void AddCallEdges(const HostPoint& point, double ns) {
    using enum CallEffect;
    const CallEffect effect = point.effect;
    const bool allocates = effect == kAllocate || effect == kFree;
    std::vector<int32_t>& awaited = timelines_[point.timeline].awaited;
    awaited = order_.AwaitedByCall(point.index, effect);
    TimeKind kind = TimeKind::kLaunch;
    if (allocates) {
      kind = TimeKind::kAllocator;
    } else if (effect == kCpuOperator || effect == kLostLaunch) {
      const Timeline& line = timelines_[point.timeline];
      const bool is_own = effect == kCpuOperator && line.input == kNoSpan;
      AddHostEdge(point, ns,
                  is_own ? labels_.OfCall(TimeKind::kHost, point.index)
                         : labels_.OfStretch(*line.last, point, line.input),
                  is_own ? 1 : 0);
      return;
    } else if (!awaited.empty() || Synchronises(effect)) {
      kind = TimeKind::kSync;
    } else if (const int32_t room = EventThatMadeRoom(activity_.spans[point.index]);
               room != kNoEvent) {
      AddHostEdge(point, std::min(ns, quick_launch_.at(activity_.spans[point.index].name)),
                  labels_.OfCall(kind, point.index), 1);
      AddEdge(node_of_event_[room], At(point.time) - TimeOf(node_of_event_[room]));
      return;
    } else if (IsSlowLaunch(point, ns)) {
      AddHostEdge(point, ns, labels_.OfSlowCall(point.index), 1);
      return;
    }
    const uint32_t label = labels_.OfCall(kind, point.index);
    double after = ns;  // what is left of the call once the GPU is done
    for (const int32_t event : awaited) {
      after = std::min(after, At(point.time) - TimeOf(node_of_event_[event]));
    }
    const bool waited = after < ns;
    const double own = !waited     ? ns
                       : allocates ? std::max(after, 0.0)
                                   : std::min(ns, kBlockingCallNs);
    // A call that went on waiting after all recorded work had ended waited for something else.
    const bool unexplained = kind == TimeKind::kSync && after > kLongStretchNs;
    if (unexplained && !waited) {
      AddHostEdge(point, kBlockingCallNs, label, 1);
      AddEdge(timelines_[point.timeline].node, ns, TimeLabeller::kUnexplained);
      if (IsBacklog(ns)) backlog_end_ = nodes_.size();
      return;
    }
    AddHostEdge(point, own, label, 1);
    const double staging = waited ? std::min(ns, calls_[point.index].staging_ns) : 0;
    if (staging > 0) AddHostEdge(point, staging, labels_.OfSlowCall(point.index), 1);
    // Waiting for unrecorded work is no part of a step.
    const double in_step = std::min(ns, At(point.time) - TimeOf(backlog_end_));
    if (InSteadyStep()) Count(label, std::max(0.0, in_step - own - staging), 0);
    for (const int32_t event : awaited) {
      const double delay = waited ? after : std::min(after, kBlockingCallNs);
      AddEdge(node_of_event_[event], delay, unexplained ? TimeLabeller::kUnexplained : label,
              ReplayEdge::Role::kBlocks);
    }
  }

  static bool IsOccupied(const Timeline& line) {
    return line.input != kNoSpan ||
           (line.last != nullptr && line.last->kind == HostPoint::Kind::kCallStart);
  }

  // Its ends on different hosts lie far apart, so the aligned clocks decide its transfer time.
  void StartExchange(const HostPoint& point, Timeline& line) {
    const HostExchange& exchange = exchanges_[point.index];
    const HostSpan& span = activity_.spans[exchange.span];
    uint32_t leads_up = TimeLabeller::kLatency;
    if (!IsOccupied(line)) {
      AdvanceTimeline(point, line);
    } else if (line.input == kNoSpan && line.last->effect == CallEffect::kCpuOperator) {
      leads_up = labels_.OfCall(TimeKind::kHost, line.last->index);
    }
    line.in_exchange = line.in_exchange || !exchange.on_worker;
    AddEdge(line.node, At(span.start) - TimeOf(line.node), leads_up);
    // The message holds what the GPU computed, so removing the wait before it would not send it
    // sooner.
    for (const int32_t event : line.awaited) {
      AddEdge(node_of_event_[event], std::min(0.0, At(span.start) - TimeOf(node_of_event_[event])));
    }
    const ReplayNode node{.duration = At(span.end) - At(span.start),
                          .label = labels_.OfExchange(exchange),
                          .port = static_cast<int32_t>(graph_.ports.size())};
    const auto number = static_cast<uint32_t>(activity_.events.size() + point.index);
    node_of_exchange_[point.index] = AddNode(At(span.end), node);
    graph_.ports.push_back(
        {At(span.start), At(span.end), node_of_exchange_[point.index], number, node.label, true});
    if (InSteadyStep()) Count(node.label, node.duration, 1);
    if (exchange.kind.name.empty()) return;
    RankCollectives& all = graph_.host_collectives;
    const auto [kind, is_new] = host_kinds_.try_emplace(exchange.kind, all.kinds.size());
    if (is_new) all.kinds.push_back(exchange.kind);
    if (all.sequences.empty()) all.sequences.push_back({"the hosts"});
    all.sequences[0].calls.push_back({kind->second, kNullInt, span.start, span.end, number});
  }

  // No trace shows who waits for a worker. The main thread did if it had been still for a while, or
  // ever since the exchange began. Otherwise it is taken to wait at the end of its step.
  void EndExchange(const HostPoint& point, Timeline& line) {
    const HostExchange& exchange = exchanges_[point.index];
    const bool still = At(point.time) - TimeOf(line.node) >= kMaxLatencyNs ||
                       line.call_start <= activity_.spans[exchange.span].start;
    if (exchange.on_worker && (IsOccupied(line) || !still)) {
      ended_exchanges_.push_back(node_of_exchange_[point.index]);
      return;
    }
    if (!exchange.on_worker) line.in_exchange = false;
    AddEdge(line.node, 0, TimeLabeller::kLatency, ReplayEdge::Role::kHost);
    AddEdge(node_of_exchange_[point.index], 0);
    line.node = AddNode(At(point.time));
    line.last = &point;
  }

  void AddPoint(const HostPoint& point) {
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

  void AdvanceTimeline(const HostPoint& point, Timeline& line) {
    using enum HostPoint::Kind;
    const double time = At(point.time);
    const double ns = time - TimeOf(line.node);
    const uint32_t main = timelines_[0].node;
    if (point.kind == kStepEnd) {
      for (const uint32_t ended : std::exchange(ended_exchanges_, {})) AddEdge(ended, 0);
    }
    if (line.in_exchange) {
      // What MPI does to the GPU meanwhile is within the exchange's own time.
      AddEdge(line.node, 0, TimeLabeller::kLatency, ReplayEdge::Role::kHost);
    } else if (point.kind == kCallEnd) {
      AddCallEdges(point, ns);
    } else if (point.timeline > 0 && (line.last == nullptr || ns >= kLongStretchNs) &&
               main > line.node && line.input == kNoSpan) {
      // A helper thread that has been idle was given its work by the main one.
      AddEdge(line.node, 0);
      AddEdge(main, time - TimeOf(main), labels_.OfStretch(*timelines_[0].last, point, kNoSpan));
    } else if (line.last == nullptr) {
      AddEdge(0, time, TimeLabeller::kUnexplained, ReplayEdge::Role::kHost);
    } else {
      const uint32_t label = labels_.OfStretch(*line.last, point, line.input);
      AddHostEdge(point, ns, label, graph_.labels[label].kind == TimeKind::kLaunch ? 0 : 1);
    }
    line.node = AddNode(time);
    line.last = &point;
    switch (point.kind) {
      case kCallStart:
        calls_[point.index].start = line.node;
        line.call_start = point.time;
        break;
      case kCallEnd:
        calls_[point.index].end = line.node;
        order_.NoteCall(point.index, point.effect);
        break;
      case kInputStart:
        if (line.input == kNoSpan) line.input = point.index;
        break;
      case kInputEnd:
        if (line.input == point.index) line.input = kNoSpan;
        break;
      case kStepStart:
        step_ = point.index;
        steps_[step_].step.host_start = line.node;
        steps_[step_].earlier = order_.Tails();
        break;
      case kStepEnd:
        steps_[point.index].step.host_end = line.node;
        if (step_ == point.index) step_ = kNoStep;
        break;
      case kExchangeStart:
      case kExchangeEnd:
        break;
    }
  }

  uint32_t AddLatestOf(std::span<const uint32_t> nodes) {
    double time = 0;
    for (const uint32_t node : nodes) {
      AddEdge(node, 0);
      time = std::max(time, TimeOf(node));
    }
    return AddNode(time);
  }

  void AddSteps() {
    uint32_t previous = 0;
    for (size_t i = 0; i < steps_.size(); ++i) {
      auto& [step, earlier, last, first] = steps_[i];
      std::vector<uint32_t> ends = {step.host_end};
      double gpu_end = 0;
      for (const auto& [stream, event] : last) {
        ends.push_back(node_of_event_[event]);
        gpu_end = std::max(gpu_end, TimeOf(ends.back()));
      }
      std::vector<uint32_t> starts = {step.host_start, previous};
      if (i == 0 && TimeOf(backlog_end_) < gpu_end) starts.push_back(backlog_end_);
      for (const int32_t event : earlier) {
        // Work that outlasts the step, such as a persistent kernel, does not hold it back.
        if (marks_.of_event[event] != static_cast<int32_t>(i) &&
            TimeOf(node_of_event_[event]) < gpu_end) {
          starts.push_back(node_of_event_[event]);
        }
      }
      if (points_.empty() && i == 0 && first != kNoEvent) {
        // It begins with its first event, and so has that event's edges.
        const std::span<const ReplayEdge> edges =
            graph_.dependencies.EdgesOf(node_of_event_[first]);
        for (const ReplayEdge& edge : std::vector(edges.begin(), edges.end())) {
          AddEdge(edge.from, edge.delay, edge.label);
        }
        starts.push_back(AddNode(At(activity_.events[first].start)));
      }
      step.start = AddLatestOf(starts);
      ends.push_back(step.start);
      previous = step.end = AddLatestOf(ends);
      step.recorded_ns = TimeOf(step.end) - TimeOf(step.start);
      if (marks_.steady[i]) graph_.steps.push_back(step);
    }
    for (const int32_t step : marks_.of_event) {
      graph_.in_steady_step.push_back(step != kNoStep && marks_.steady[step]);
    }
  }

  const GraphInput& input_;
  const Activity& activity_;
  RankGraph& graph_;
  std::vector<ReplayNode>& nodes_ = graph_.dependencies.nodes;
  int64_t& origin_ = graph_.origin;
  const std::vector<HostExchange> exchanges_;
  TimeLabeller labels_;
  StreamOrder order_;
  const MarkedSteps marks_;
  std::vector<StepParts> steps_;
  std::vector<uint32_t> node_of_event_;
  std::vector<const CollectiveKind*> kind_of_event_;  // null unless it is a port
  std::vector<CallNodes> calls_;                      // for each span
  std::vector<uint32_t> node_of_exchange_;
  std::vector<uint32_t>
      ended_exchanges_;  // nodes that the main timeline has not been seen to wait for
  std::map<CollectiveKind, uint32_t> host_kinds_;
  std::vector<HostPoint> points_;
  std::vector<Timeline> timelines_ = {Timeline()};
  std::vector<int64_t> ends_;                         // of all events, sorted
  std::vector<std::pair<double, double>> scaled_ns_;  // by label: without and with the factors
  int32_t step_ = kNoStep;                            // that the main thread is in
  int64_t launched_ = 0;
  double launched_ns_ = 0;
  uint32_t backlog_end_ = 0;  // a node
  int64_t queue_depth_ = 0;   // the most events that were ever outstanding
  double gap_ = 0;
  double latency_ = 0;
  std::map<TextId, double> quick_launch_;  // the shortest call of each name
};

}  // namespace

RankGraph BuildRankGraph(const GraphInput& input) {
  RankGraph graph;
  GraphBuilder(input, graph).Build();
  return graph;
}

}  // namespace purlin
