#include "analysis/operators/activity.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/merge/overruns.h"
#include "analysis/operators/backward_threads.h"
#include "analysis/operators/frame_loader.h"
#include "analysis/operators/graph_replay.h"
#include "analysis/operators/launch_links.h"
#include "analysis/operators/span_loader.h"
#include "base/cancellation.h"
#include "gpu/kernel_classes.h"
#include "gpu/kernel_transfers.h"
#include "shard/compact_column.h"
#include "shard/host_schema.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// A shard whose launches the rank uses, with the shards that hold the rest of that process.
struct Process {
  std::vector<uint32_t> launches;  // into Rank::launches
  std::vector<const OpenShard*> with_spans;
  std::vector<const OpenShard*> with_copies;
};

size_t CommonPrefix(std::string_view a, std::string_view b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

// The shard with launches that was most likely written with `context`. It may be a counter pass
// whose launches are not used.
size_t CompanionOf(const Rank& rank, const OpenShard& context,
                   const std::map<size_t, Process>& processes) {
  size_t best = rank.shards.size();
  std::tuple<bool, size_t, bool> best_score;
  for (size_t i = 0; i < rank.shards.size(); ++i) {
    const OpenShard& shard = rank.shards[i];
    if (shard.shard->info().role() == pb::ShardInfo::CONTEXT) continue;
    const std::tuple score(shard.epoch == context.epoch, CommonPrefix(shard.path, context.path),
                           processes.contains(i));
    if (best == rank.shards.size() || score > best_score) {
      best = i;
      best_score = score;
    }
  }
  return best;
}

std::map<size_t, Process> FindProcesses(const Rank& rank) {
  std::map<size_t, Process> processes;
  for (size_t i = 0; i < rank.launches.size();) {
    const uint32_t shard = rank.launches[i].shard;
    std::vector<uint32_t>& launches = processes[shard].launches;
    while (i < rank.launches.size() && rank.launches[i].shard == shard) launches.push_back(i++);
  }
  for (size_t i = 0; i < rank.shards.size(); ++i) {
    const Shard& shard = *rank.shards[i].shard;
    // A trace without kernels counts only in a rank that has nothing else.
    const bool counts = HasProperty(shard, schema::kHostOnlyProperty)
                            ? rank.launches.empty()
                            : rank.timing != Rank::Timing::kNone;
    if (counts && shard.info().role() == pb::ShardInfo::LAUNCHES) processes[i];
  }
  for (auto& [shard, process] : processes) {
    process.with_spans = process.with_copies = {&rank.shards[shard]};
  }
  for (const OpenShard& context : rank.shards) {
    const Shard& shard = *context.shard;
    if (shard.info().role() != pb::ShardInfo::CONTEXT ||
        HasProperty(shard, schema::kCaptureProperty)) {
      continue;
    }
    const auto found = processes.find(CompanionOf(rank, context, processes));
    if (found == processes.end()) continue;
    // What the launches' own file holds is not taken again from a copy in another format.
    const auto lends = [&](std::string_view table) {
      return shard.FindTable(table) != nullptr &&
             rank.shards[found->first].shard->FindTable(table) == nullptr;
    };
    if (lends(schema::kSpans)) found->second.with_spans.push_back(&context);
    if (lends(schema::kCopies)) found->second.with_copies.push_back(&context);
  }
  return processes;
}

class Builder {
 public:
  Builder(const Rank& rank, Activity& activity) : rank_(rank), activity_(activity) {
    for (size_t i = 0; i < rank.kernels.size(); ++i) {
      const std::string& name = rank.kernels[i];
      const std::string_view transfer = TransferOfKernel(name);
      kernels_.push_back({activity.texts.Intern(name), WorkOfKernel(name),
                          transfer == kCopyClass || transfer == kFillClass});
    }
  }

  absl::Status AddProcess(const OpenShard& shard, const Process& process) {
    const size_t first_span = activity_.spans.size();
    activity_.first_spans.push_back(first_span);
    const size_t first_event = activity_.events.size();
    std::vector<int32_t> collectives;
    for (const OpenShard* source : process.with_spans) {
      ASSIGN_OR_RETURN(auto of_launches, LoadSpans(*source->shard, activity_, activity_.spans));
      if (source == &shard) collectives = std::move(of_launches);
    }
    CountSkip(activity_.skips, skips::kMisnestedSpan,
              {.count = NestSpans(activity_.spans, first_span), .file = shard.path});
    RETURN_IF_ERROR(LoadFrames(*shard.shard, activity_, activity_.spans, first_span));
    RETURN_IF_ERROR(AddWaits(*shard.shard, first_span));
    RETURN_IF_ERROR(AddKernels(*shard.shard, process.launches, collectives));
    for (const OpenShard* source : process.with_copies) RETURN_IF_ERROR(AddCopies(*source));

    const std::span<GpuEvent> events = std::span(activity_.events).subspan(first_event);
    for (GpuEvent& event : events) event.shard = &shard - rank_.shards.data();
    RETURN_IF_ERROR(EndCopyOverruns(shard, events));
    LinkLaunches(process.with_spans, first_span, events, activity_);
    LendRangesToBackwardThreads(first_span, events, activity_);
    FindOwners(events);
    return absl::OkStatus();
  }

  // Only as far as it takes to link the events to their calls. It keeps nothing but the skips.
  absl::Status CheckLinks(const OpenShard& shard, const Process& process) {
    activity_.spans.clear();
    activity_.events.clear();
    activity_.empty_launches.clear();
    for (const OpenShard* source : process.with_spans) {
      RETURN_IF_ERROR(LoadCauses(*source->shard, activity_));
    }
    NestSpans(activity_.spans, 0);
    RETURN_IF_ERROR(AddKernels(*shard.shard, process.launches, {}));
    for (const OpenShard* source : process.with_copies) RETURN_IF_ERROR(AddCopies(*source));
    RETURN_IF_ERROR(EndCopyOverruns(shard, activity_.events));
    LinkLaunches(process.with_spans, 0, activity_.events, activity_);
    return absl::OkStatus();
  }

 private:
  struct KernelFacts {
    TextId name;
    KernelWork work;
    bool copies_or_fills;
  };

  absl::Status AddKernels(const Shard& shard, std::span<const uint32_t> launches,
                          std::span<const int32_t> collectives) {
    const ShardTable* table = shard.FindTable(schema::kLaunches);
    if (table == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(const auto streams, CompactColumn::Read(*table, schema::kStream));
    ASSIGN_OR_RETURN(const auto queues, CompactColumn::Read(*table, schema::kQueue));
    ASSIGN_OR_RETURN(const auto correlations, table->ReadIntegers(schema::kCorrelation));
    for (const uint32_t index : launches) {
      UnwindIfCancelled();
      const Launch& launch = rank_.launches[index];
      const auto [name, work, copies_or_fills] = kernels_[rank_.shapes[launch.shape].kernel];
      activity_.events.push_back({
          .start = launch.start,
          .end = launch.start + launch.duration,
          .gpu = launch.gpu,
          .stream = streams[launch.row] != kNullInt ? streams[launch.row] : queues[launch.row],
          .correlation = correlations[launch.row],
          .work = work,
          .copies_or_fills = copies_or_fills,
          .name = name,
          .launch = static_cast<int32_t>(index),
          .collective = launch.row < collectives.size() ? collectives[launch.row] : -1,
      });
    }
    return absl::OkStatus();
  }

  absl::Status AddCopies(const OpenShard& source) {
    const ShardTable* table = source.shard->FindTable(schema::kCopies);
    if (table == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(const auto kinds, table->ReadIntegers(schema::kKind));
    ASSIGN_OR_RETURN(const auto names, table->ReadIntegers(schema::kName));
    ASSIGN_OR_RETURN(const auto starts, table->ReadIntegers(schema::kStart));
    ASSIGN_OR_RETURN(const auto ends, table->ReadIntegers(schema::kEnd));
    ASSIGN_OR_RETURN(const auto gpus, table->ReadIntegers(schema::kGpu));
    ASSIGN_OR_RETURN(const auto streams, table->ReadIntegers(schema::kStream));
    ASSIGN_OR_RETURN(const auto correlations, table->ReadIntegers(schema::kCorrelation));
    ASSIGN_OR_RETURN(const auto bytes, table->ReadIntegers(schema::kBytes));
    TextMapper text(*source.shard, activity_.texts);
    for (size_t row = 0; row < table->rows(); ++row) {
      UnwindIfCancelled();
      if (starts[row] <= 0 || ends[row] < starts[row]) {
        CountSkip(activity_.skips, skips::kBadCopyTimestamps, {.file = source.path});
        continue;
      }
      const bool fills = kinds[row] == static_cast<int64_t>(CopyKind::kFill);
      activity_.events.push_back({.start = starts[row],
                                  .end = ends[row],
                                  .gpu = gpus[row],
                                  .stream = streams[row],
                                  .correlation = correlations[row],
                                  .bytes = bytes[row],
                                  .kind = fills ? GpuEvent::Kind::kFill : GpuEvent::Kind::kCopy,
                                  .work = fills ? KernelWork::kCompute : KernelWork::kCopy,
                                  .name = text(names[row])});
    }
    return absl::OkStatus();
  }

  absl::Status AddWaits(const Shard& shard, size_t first_span) {
    const ShardTable* table = shard.FindTable(schema::kWaits);
    if (table == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(const auto correlations, table->ReadIntegers(schema::kCorrelation));
    ASSIGN_OR_RETURN(const auto gpus, table->ReadIntegers(schema::kGpu));
    ASSIGN_OR_RETURN(const auto streams, table->ReadIntegers(schema::kStream));
    ASSIGN_OR_RETURN(const auto awaited, table->ReadIntegers(schema::kAwaitedStream));
    ASSIGN_OR_RETURN(const auto records, table->ReadIntegers(schema::kRecordCorrelation));
    absl::flat_hash_map<int64_t, int32_t> calls;
    for (auto i = static_cast<int32_t>(first_span); i < std::ssize(activity_.spans); ++i) {
      const HostSpan& span = activity_.spans[i];
      if (span.kind == SpanKind::kCall && span.correlation > 0) calls.emplace(span.correlation, i);
    }
    const auto call_of = [&](int64_t correlation) {
      const auto found = calls.find(correlation);
      return found == calls.end() ? kNoSpan : found->second;
    };
    for (size_t row = 0; row < table->rows(); ++row) {
      UnwindIfCancelled();
      const int32_t call = call_of(correlations[row]);
      if (call == kNoSpan) continue;
      // Kineto has named whichever record of the event it read last, and reads them in no order.
      const bool is_later = records[row] > correlations[row];
      activity_.waits.push_back({call, gpus[row], streams[row], is_later ? kNullInt : awaited[row],
                                 is_later ? kNoSpan : call_of(records[row])});
    }
    return absl::OkStatus();
  }

  // Kernels were ended when the rank was joined.
  absl::Status EndCopyOverruns(const OpenShard& shard, std::span<GpuEvent> events) {
    if (events.empty() || events.back().kind == GpuEvent::Kind::kKernel) return absl::OkStatus();
    std::vector<int64_t> queues;
    if (const ShardTable* table = shard.shard->FindTable(schema::kLaunches)) {
      ASSIGN_OR_RETURN(queues, table->ReadIntegers(schema::kQueue));
    }
    std::vector<StreamWork> work;
    work.reserve(events.size());
    for (uint32_t i = 0; i < events.size(); ++i) {
      const GpuEvent& event = events[i];
      if (event.stream == kNullInt) continue;
      const bool is_kernel = event.kind == GpuEvent::Kind::kKernel;
      work.push_back({.gpu = event.gpu,
                      .stream = event.stream,
                      .queue = is_kernel ? queues[rank_.launches[event.launch].row] : kNullInt,
                      .start = event.start,
                      .end = event.end,
                      .bytes = event.bytes,
                      .name = event.name,
                      .index = i,
                      .is_kernel = is_kernel});
    }
    for (const StreamWork& ended : FindOverruns(std::move(work)).ended) {
      if (ended.is_kernel) continue;
      events[ended.index].end = ended.end;
      CountSkip(activity_.skips, skips::kCopyOverrun, {.file = shard.path});
    }
    return absl::OkStatus();
  }

  void FindOwners(std::span<GpuEvent> events) {
    const std::vector<HostSpan>& spans = activity_.spans;
    for (GpuEvent& event : events) {
      if (event.cause == kNoSpan) continue;
      const HostSpan& cause = spans[event.cause];
      if (cause.kind == SpanKind::kRange || cause.kind == SpanKind::kFreeRange) {
        event.range = event.cause;
        continue;
      }
      event.range = cause.range;
      event.owner = InnermostOperator(activity_.texts, spans, event.cause);
      if (event.owner == kNoSpan) event.owner = event.cause;
    }
  }

  const Rank& rank_;
  Activity& activity_;
  std::vector<KernelFacts> kernels_;
};

void InheritCollectives(Activity& activity) {
  for (GpuEvent& event : activity.events) {
    UnwindIfCancelled();
    if (event.work != KernelWork::kCommunication) continue;
    for (int32_t span : {event.cause, event.owner}) {
      for (; span != kNoSpan && event.collective < 0; span = activity.spans[span].parent) {
        event.collective = activity.spans[span].collective;
      }
    }
  }
}

}  // namespace

absl::StatusOr<Skips> SkipsOfLinking(const Rank& rank) {
  if (rank.timing == Rank::Timing::kNone) return Skips();
  Activity activity;
  activity.texts.Intern("");
  Builder builder(rank, activity);
  for (const auto& [index, process] : FindProcesses(rank)) {
    const OpenShard& shard = rank.shards[index];
    RETURN_IF_ERROR(WithContext(builder.CheckLinks(shard, process), shard.path));
  }
  return std::move(activity.skips);
}

absl::StatusOr<Activity> Activity::Of(const Rank& rank) {
  Activity activity;
  activity.texts.Intern("");
  if (rank.timing == Rank::Timing::kNone && !rank.launches.empty()) return activity;
  Builder builder(rank, activity);
  size_t events = rank.launches.size();
  for (const OpenShard& open : rank.shards) {
    if (const ShardTable* copies = open.shard->FindTable(schema::kCopies)) events += copies->rows();
  }
  activity.events.reserve(events);
  for (const auto& [index, process] : FindProcesses(rank)) {
    const OpenShard& shard = rank.shards[index];
    RETURN_IF_ERROR(WithContext(builder.AddProcess(shard, process), shard.path));
  }
  if (!std::ranges::is_sorted(activity.events, {}, &GpuEvent::start)) {
    std::ranges::stable_sort(activity.events, {}, &GpuEvent::start);
  }
  RETURN_IF_ERROR(AttributeGraphReplays(rank, activity));
  InheritCollectives(activity);
  IndexFrames(activity);
  std::ranges::stable_sort(activity.waits, {}, &RecordedWait::call);
  return activity;
}

}  // namespace purlin
