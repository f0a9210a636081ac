#include "analysis/timeline/rank_lanes.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <queue>
#include <utility>

#include "analysis/collectives/alignment.h"
#include "analysis/operators/call_roles.h"
#include "analysis/operators/python_frames.h"
#include "analysis/replay/host_exchanges.h"
#include "analysis/replay/marked_steps.h"
#include "analysis/timeline/lane_layout.h"
#include "analysis/timeline/lane_writer.h"
#include "analysis/wording.h"

namespace purlin {
namespace {

template <typename Value>
using LowestFirst = std::priority_queue<Value, std::vector<Value>, std::greater<>>;

// Items are indices into Activity::events for a stream, and into Activity::spans for a thread.
struct PlannedLane {
  LaneRole role;
  std::string name;
  int depth = 0;
  std::vector<int32_t> items;
};

struct SummaryPiece {
  int64_t start = 0;
  int64_t end = 0;
  int32_t item = 0;
};

// Gives each of `order`, which is by start, the first lane that is free.
template <typename Timed>
void PlanLanes(LaneRole role, const std::string& name, const Timed& all,
               std::span<const int32_t> order, std::vector<PlannedLane>& planned) {
  const size_t top = planned.size();
  LowestFirst<std::pair<int64_t, size_t>> taken;  // until when, and which
  LowestFirst<size_t> free;
  for (const int32_t item : order) {
    for (; !taken.empty() && taken.top().first <= all[item].start; taken.pop())
      free.push(taken.top().second);
    if (free.empty()) {
      free.push(planned.size());
      planned.push_back({role, name, static_cast<int>(planned.size() - top)});
    }
    planned[free.top()].items.push_back(item);
    taken.emplace(all[item].end, free.top());
    free.pop();
  }
}

// At each moment, the first of `order` among those of the lowest `precedence` that are running.
template <typename Timed, typename Precedence>
std::vector<SummaryPiece> PlanSummary(const Timed& all, std::span<const int32_t> order,
                                      Precedence precedence) {
  std::vector<SummaryPiece> pieces;
  LowestFirst<std::pair<int, size_t>> running;  // with places in `order`
  int64_t now = INT64_MIN;
  for (size_t next = 0; next <= order.size(); ++next) {
    const int64_t until = next < order.size() ? all[order[next]].start : INT64_MAX;
    while (!running.empty() && now < until) {
      const int32_t item = order[running.top().second];
      const int64_t end = std::min(all[item].end, until);
      if (end > now) {
        if (pieces.empty() || pieces.back().item != item) pieces.push_back({now, end, item});
        pieces.back().end = now = end;
      }
      if (all[item].end <= until) running.pop();
    }
    now = until;
    if (next < order.size()) running.emplace(precedence(all[order[next]]), next);
  }
  return pieces;
}

TimeKind KindOfEvent(const GpuEvent& event) {
  if (event.work == KernelWork::kCommunication) return TimeKind::kTransfer;
  return event.work == KernelWork::kCopy ? TimeKind::kCopy : TimeKind::kKernel;
}

class RankLaneBuilder {
 public:
  RankLaneBuilder(const Rank& rank, const Activity& activity, RankLanes& out)
      : rank_(rank),
        activity_(activity),
        out_(out),
        writer_(SteadyFrom()),
        names_(activity.texts.size(), kNullInt),
        short_names_(names_),
        slice_of_span_(activity.spans.size(), kNoSlice),
        launched_(activity.spans.size(), {kNoSlice, 0}),
        next_launched_(activity.events.size(), kNoSlice) {}

  void Build(std::span<const RankCollectives> collectives) {
    NameCollectives(collectives);
    PlanStreams();
    PlanThreads();
    const bool of_host = activity_.events.empty();
    const std::vector<SummaryPiece> summary = of_host ? SummaryOfHost() : SummaryOfGpus();
    NumberSlices(static_cast<int32_t>(summary.size()));
    writer_.StartLane(LaneRole::kSummary, "", 0);
    for (const auto& [start, end, item] : summary) {
      LaneSlice piece = of_host ? SliceOfSpan(item) : SliceOfEvent(item);
      piece.start = start - out_.origin;
      piece.end = end - out_.origin;
      piece.link = of_host ? slice_of_span_[item] : out_.slice_of_event[item];
      writer_.Add(piece);
    }
    for (PlannedLane& lane : planned_) {
      writer_.StartLane(lane.role, std::move(lane.name), lane.depth);
      for (const int32_t item : lane.items) {
        if (lane.role == LaneRole::kStream) {
          writer_.Add(SliceOfEvent(item), FactsOfEvent(item));
        } else {
          writer_.Add(SliceOfSpan(item), FactsOfSpan(item));
        }
      }
    }
    out_.slices = writer_.size();
    out_.bytes = std::move(writer_).Finish();
  }

 private:
  static constexpr int32_t kNoSlice = -1;
  static int64_t SliceOrNull(int32_t slice) { return slice == kNoSlice ? kNullInt : slice; }

  int64_t SteadyFrom() const {
    const MarkedSteps marked = MarkedSteps::Of({activity_});
    const size_t steady = std::ranges::find(marked.steady, true) - marked.steady.begin();
    return steady < marked.host.size() ? WrappingDifference(marked.host[steady].start, out_.origin)
                                       : 0;
  }

  // A collective's kernel has much the same name whatever it does, so it is called by its work.
  void NameCollectives(std::span<const RankCollectives> collectives) {
    for (const RankCollectives& member : collectives) {
      std::vector<int64_t> names;
      names.reserve(member.kinds.size());
      for (const CollectiveKind& kind : member.kinds)
        names.push_back(kind.name.empty() ? 0 : writer_.Intern(NameOfCollective(kind, "")));
      for (const CollectiveSequence& sequence : member.sequences) {
        for (const CollectiveCall& call : sequence.calls) {
          if (names[call.kind] != 0) collective_names_[call.event] = names[call.kind];
        }
      }
    }
  }

  void PlanStreams() {
    const GpuEvents& events = activity_.events;
    std::map<StreamId, std::vector<int32_t>> streams;
    for (int32_t i = 0; i < std::ssize(events); ++i) streams[events[i].StreamOf()].push_back(i);
    for (const auto& [id, order] : streams) {
      const bool one_gpu = streams.begin()->first.first == streams.rbegin()->first.first;
      const std::string gpu = one_gpu ? "" : StrCat(NounWithNumber("GPU", id.first), " ");
      PlanLanes(LaneRole::kStream, gpu + NounWithNumber("stream", id.second), events, order,
                planned_);
    }
  }

  // Two processes of a rank may number their threads alike.
  void PlanThreads() {
    const std::vector<HostSpan>& spans = activity_.spans;
    std::vector<int32_t> order;
    const auto end_thread = [&] {
      if (order.empty()) return;
      PlanLanes(LaneRole::kThread, NounWithNumber("thread", spans[order[0]].thread), spans, order,
                planned_);
      order.clear();
    };
    for (int32_t i = 0; i < std::ssize(spans); ++i) {
      if (spans[i].start == kNullInt) continue;
      if (!order.empty() && (spans[i].thread != spans[order.back()].thread ||
                             spans[i].start < spans[order.back()].start)) {
        end_thread();
      }
      order.push_back(i);
    }
    end_thread();
  }

  std::vector<SummaryPiece> SummaryOfGpus() const {
    std::vector<int32_t> order(activity_.events.size());
    std::iota(order.begin(), order.end(), 0);
    static_assert(TimeKind::kKernel < TimeKind::kTransfer && TimeKind::kTransfer < TimeKind::kCopy);
    return PlanSummary(activity_.events, order,
                       [](const GpuEvent& event) { return static_cast<int>(KindOfEvent(event)); });
  }

  std::vector<SummaryPiece> SummaryOfHost() const {
    const std::vector<HostSpan>& spans = activity_.spans;
    std::vector<int32_t> order;
    for (int32_t i = 0; i < std::ssize(spans); ++i) {
      if (spans[i].start != kNullInt && spans[i].parent == kNoSpan) order.push_back(i);
    }
    std::ranges::stable_sort(order, {}, [&](int32_t i) { return spans[i].start; });
    return PlanSummary(spans, order, [](const HostSpan& span) {
      return span.kind == SpanKind::kOperator || span.kind == SpanKind::kCall ? 0 : 1;
    });
  }

  void NumberSlices(int32_t next) {
    out_.slice_of_event.resize(activity_.events.size());
    for (const PlannedLane& lane : planned_) {
      auto& ids = lane.role == LaneRole::kStream ? out_.slice_of_event : slice_of_span_;
      for (const int32_t item : lane.items) ids[item] = next++;
    }
    for (size_t i = activity_.events.size(); i-- > 0;) {
      if (activity_.events[i].cause == kNoSpan) continue;
      auto& [first, count] = launched_[activity_.events[i].cause];
      next_launched_[i] = std::exchange(first, out_.slice_of_event[i]);
      ++count;
    }
  }

  int64_t NameOfText(TextId text) {
    if (names_[text] == kNullInt) names_[text] = writer_.Intern(activity_.texts[text]);
    return names_[text];
  }
  int64_t NameOfSpan(int32_t span) {
    return span == kNoSpan ? 0 : NameOfText(activity_.spans[span].name);
  }

  int64_t NameOfEvent(int32_t index) {
    const GpuEvent& event = activity_.events[index];
    if (const auto named = collective_names_.find(index); named != collective_names_.end())
      return named->second;
    if (event.name == 0)
      return writer_.Intern(event.kind == GpuEvent::Kind::kFill ? "fill" : "copy");
    if (event.kind != GpuEvent::Kind::kKernel) return NameOfText(event.name);
    int64_t& name = short_names_[event.name];
    if (name == kNullInt) name = writer_.Intern(ShortKernelName(activity_.NameOf(event)));
    return name;
  }

  LaneSlice SliceOfEvent(int32_t index) {
    const GpuEvent& event = activity_.events[index];
    return {.start = event.start - out_.origin,
            .end = event.end - out_.origin,
            .kind = SliceKindOf(KindOfEvent(event)),
            .name = NameOfEvent(index),
            .link = SliceOrNull(event.cause == kNoSpan ? kNoSlice : slice_of_span_[event.cause])};
  }

  SliceKind KindOfSpan(const HostSpan& span) const {
    const std::string& name = activity_.NameOf(span);
    if (IsHostExchange(name)) return SliceKindOf(TimeKind::kTransfer);
    if (span.kind != SpanKind::kCall) {
      if (WaitsForInput(name)) return SliceKindOf(TimeKind::kInput);
      return span.kind == SpanKind::kOperator ? SliceKind::kOperator : SliceKind::kRange;
    }
    const CallEffect effect = EffectOfCall(name);
    if (Synchronises(effect) || effect == CallEffect::kBlockingCopy)
      return SliceKindOf(TimeKind::kSync);
    if (effect == CallEffect::kAllocate || effect == CallEffect::kFree)
      return SliceKindOf(TimeKind::kAllocator);
    return IsLaunch(RoleOfCall(name)) ? SliceKindOf(TimeKind::kLaunch) : SliceKind::kCall;
  }

  LaneSlice SliceOfSpan(int32_t index) {
    const HostSpan& span = activity_.spans[index];
    const auto [kind, is_new] = span_kinds_.try_emplace({span.name, span.kind});
    if (is_new) kind->second = KindOfSpan(span);
    return {.start = span.start - out_.origin,
            .end = span.end - out_.origin,
            .kind = kind->second,
            .name = NameOfText(span.name),
            .link = SliceOrNull(launched_[index].first)};
  }

  SliceFacts FactsOfPlace(int32_t owner, int32_t range, int32_t frame) {
    const bool named = owner != kNoSpan && activity_.spans[owner].kind == SpanKind::kOperator;
    SliceFacts facts = {.operator_name = named ? NameOfSpan(owner) : 0,
                        .range = NameOfSpan(range),
                        .shapes = named ? NameOfText(activity_.spans[owner].dims) : 0};
    if (frame == kNoFrame) return facts;
    facts.module = writer_.Intern(ModuleName(activity_, frame));
    facts.python = writer_.Intern(UserLine(activity_, frame));
    return facts;
  }

  SliceFacts FactsOfEvent(int32_t index) {
    const GpuEvent& event = activity_.events[index];
    SliceFacts facts = FactsOfPlace(event.owner, event.range, FrameOf(activity_, event));
    facts.next_launched = SliceOrNull(next_launched_[index]);
    facts.bytes = event.bytes;
    if (event.kind != GpuEvent::Kind::kKernel) return facts;
    facts.dispatch = rank_.launches[event.launch].id;
    facts.kernel = NameOfText(event.name);
    return facts;
  }

  SliceFacts FactsOfSpan(int32_t index) {
    const HostSpan& span = activity_.spans[index];
    SliceFacts facts = FactsOfPlace(span.parent, span.range, span.frame);
    if (span.kind == SpanKind::kOperator) facts.shapes = NameOfText(span.dims);
    if (launched_[index].second > 0) facts.launched = launched_[index].second;
    return facts;
  }

  const Rank& rank_;
  const Activity& activity_;
  RankLanes& out_;
  LaneWriter writer_;
  std::vector<PlannedLane> planned_;
  // The writer's names, for each of the activity's texts.
  std::vector<int64_t> names_;
  std::vector<int64_t> short_names_;
  absl::flat_hash_map<int64_t, int64_t> collective_names_;  // by event
  absl::flat_hash_map<std::pair<TextId, SpanKind>, SliceKind> span_kinds_;
  std::vector<int32_t> slice_of_span_;
  std::vector<std::pair<int32_t, int32_t>>
      launched_;                        // for each span: the first slice, and how many
  std::vector<int32_t> next_launched_;  // for each event
};

}  // namespace

RankLanes RankLanes::Of(const Rank& rank, const Activity& activity,
                        std::span<const RankCollectives> collectives) {
  Interval extent = {INT64_MAX, INT64_MIN};
  const auto extend = [&](const auto& timed) {
    if (timed.start == kNullInt) return;
    extent = {std::min(extent.start, timed.start), std::max(extent.end, timed.end)};
  };
  std::ranges::for_each(activity.events, extend);
  std::ranges::for_each(activity.spans, extend);
  RankLanes out;
  const bool has_times = extent.start <= extent.end;
  const int64_t length_ns = WrappingDifference(extent.end, extent.start);
  out.too_long = has_times && (length_ns < 0 || length_ns > lanes::kMaxTime);
  if (has_times && !out.too_long) {
    out.origin = extent.start;
    out.length_ns = length_ns;
    RankLaneBuilder(rank, activity, out).Build(collectives);
    return out;
  }
  LaneWriter empty;
  empty.StartLane(LaneRole::kSummary, "", 0);
  out.bytes = std::move(empty).Finish();
  return out;
}

}  // namespace purlin
