#include "analysis/perfetto/export.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "analysis/merge/scan.h"
#include "analysis/operators/activity.h"
#include "analysis/perfetto/track_writer.h"
#include "analysis/wording.h"
#include "base/cancellation.h"

namespace purlin {
namespace {

// The first and the last moment of a rank, in nanoseconds.
struct Extent {
  int64_t first = std::numeric_limits<int64_t>::max();
  int64_t last = 0;

  bool Holds(int64_t value) const { return first <= value && value <= last; }
  void Add(int64_t start, int64_t end) {
    first = std::min(first, start);
    last = std::max(last, end);
  }
};

Extent TimesOf(const Activity& activity) {
  Extent times;
  for (const GpuEvent& event : activity.events) times.Add(event.start, event.end);
  for (const HostSpan& span : activity.spans) {
    if (span.start != kNullInt) times.Add(span.start, span.end);
  }
  return times;
}

std::string_view CategoryOf(SpanKind kind) {
  if (kind == SpanKind::kOperator) return "operator";
  return kind == SpanKind::kCall ? "call" : "range";
}

class RankWriter {
 public:
  // The rank's flows are numbered by event, from `first_flow`.
  RankWriter(const Rank& rank, const Activity& activity, int64_t shift, uint64_t first_flow,
             TrackWriter& out)
      : rank_(rank), activity_(activity), shift_(shift), first_flow_(first_flow), out_(out) {}

  // The host comes first, so that a flow starts before it ends even if both have one timestamp.
  void Write() {
    WriteHost();
    WriteGpus();
  }

 private:
  bool HasFlow(const GpuEvent& event) const {
    if (event.cause == kNoSpan) return false;
    const int64_t launched = activity_.spans[event.cause].start;
    return launched != kNullInt && launched <= event.start;
  }

  std::string_view NameOfSpan(int32_t span) const {
    return span == kNoSpan ? std::string_view() : activity_.NameOf(activity_.spans[span]);
  }

  TrackWriter& Begin(std::string_view category, std::string_view name, int64_t start, int64_t end) {
    const int64_t latest = std::numeric_limits<int64_t>::max() - std::max<int64_t>(shift_, 0);
    return out_.Begin(category, name, std::min(start, latest) + shift_,
                      std::min(end, latest) + shift_);
  }

  void WriteHost() {
    std::vector<std::pair<int32_t, size_t>> flows;  // a span, and an event that it launched
    for (size_t i = 0; i < activity_.events.size(); ++i) {
      UnwindIfCancelled();
      if (HasFlow(activity_.events[i])) flows.emplace_back(activity_.events[i].cause, i);
    }
    std::ranges::sort(flows);
    auto flow = flows.begin();
    const HostSpan* previous = nullptr;
    for (int32_t i = 0; i < std::ssize(activity_.spans); ++i) {
      const HostSpan& span = activity_.spans[i];
      if (span.start == kNullInt) continue;
      if (previous == nullptr || span.thread != previous->thread || span.start < previous->start) {
        out_.StartTrack(NounWithNumber("thread", span.thread), TrackWriter::Overlap::kNests);
      }
      previous = &span;
      Begin(CategoryOf(span.kind), activity_.NameOf(span), span.start, span.end)
          .Text("shapes", activity_.texts[span.dims])
          .Text("types", activity_.texts[span.types])
          .Text("work", activity_.texts[span.work]);
      for (; flow != flows.end() && flow->first == i; ++flow) {
        out_.StartFlow(first_flow_ + flow->second);
      }
    }
  }

  void WriteGpus() {
    const GpuEvents& events = activity_.events;
    const auto track_of = [&](size_t i) { return std::pair(events[i].gpu, events[i].stream); };
    std::vector<size_t> order(events.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, track_of);
    for (size_t at = 0; at < order.size(); ++at) {
      const GpuEvent& event = events[order[at]];
      if (at == 0 || track_of(order[at]) != track_of(order[at - 1])) {
        out_.StartTrack(
            StrCat(NounWithNumber("GPU", event.gpu), " ", NounWithNumber("stream", event.stream)),
            TrackWriter::Overlap::kGoesBeside);
      }
      WriteEvent(event);
      if (HasFlow(event)) out_.EndFlow(first_flow_ + order[at]);
    }
  }

  void WriteEvent(const GpuEvent& event) {
    const std::string& name = activity_.NameOf(event);
    if (event.kind == GpuEvent::Kind::kKernel) {
      const auto [short_name, added] = short_names_.try_emplace(event.name);
      if (added) short_name->second = ShortKernelName(name);
      const Launch& launch = rank_.launches[event.launch];
      Begin("kernel", short_name->second, event.start, event.end)
          .Text("kernel", name)
          .Number("dispatch", launch.id)
          .Number("grid", rank_.ShapeOf(launch).grid)
          .Number("workgroup", rank_.ShapeOf(launch).workgroup);
    } else {
      const char* category = event.kind == GpuEvent::Kind::kCopy ? "copy" : "fill";
      Begin(category, name.empty() ? category : std::string_view(name), event.start, event.end)
          .Number("bytes", event.bytes);
    }
    out_.Text("range", NameOfSpan(event.range)).Text("launched by", NameOfSpan(event.owner));
  }

  const Rank& rank_;
  const Activity& activity_;
  int64_t shift_;
  uint64_t first_flow_;
  TrackWriter& out_;
  absl::flat_hash_map<TextId, std::string> short_names_;
};

}  // namespace

absl::Status WritePerfettoTrace(const Workload& workload,
                                const std::function<absl::Status(std::string_view)>& sink) {
  TrackWriter out(sink);
  std::optional<Extent> reference;
  uint64_t next_flow = 1;
  const auto write = [&](const JobShards& job, const Rank& rank) -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const Activity activity, Activity::Of(rank));
    // Most clocks count from their node's boot, which would set ranks days apart.
    const Extent times = TimesOf(activity);
    const bool timed = times.first <= times.last;
    if (timed && !reference) reference = times;
    const bool moves = timed && !reference->Holds(times.first) && !times.Holds(reference->first);
    out.StartProcess(StrCat(job.name, job.name.empty() ? "" : " ", "rank ", rank.number,
                            rank.host.empty() ? "" : " on ", rank.host,
                            moves ? " (clock shifted)" : ""));
    RankWriter(rank, activity, moves ? reference->first - times.first : 0, next_flow, out).Write();
    next_flow += activity.events.size();
    return out.status().ok();
  };
  RETURN_IF_ERROR(ForEachRank(workload, write));
  return out.Finish();
}

}  // namespace purlin
