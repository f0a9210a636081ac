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
  // Whether anything but its launch is known of a kernel.
  bool HasHostSide() const {
    return std::ranges::any_of(with_spans, [](const OpenShard* open) {
      return open->shard->FindTable(schema::kSpans) != nullptr ||
             open->shard->FindTable(schema::kCollectives) != nullptr;
    });
  }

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
    const uint32_t shard = rank.SiteOf(rank.launches[i]).shard;
    std::vector<uint32_t>& launches = processes[shard].launches;
    while (i < rank.launches.size() && rank.SiteOf(rank.launches[i]).shard == shard)
      launches.push_back(i++);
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
    std::vector<int32_t> collectives;
    for (const OpenShard* source : process.with_spans) {
      ASSIGN_OR_RETURN(auto of_launches, LoadSpans(*source->shard, activity_, activity_.spans));
      if (source == &shard) collectives = std::move(of_launches);
    }
    CountSkip(activity_.skips, skips::kMisnestedSpan,
              {.count = NestSpans(activity_.spans, first_span), .file = shard.path});
    RETURN_IF_ERROR(LoadFrames(*shard.shard, activity_, activity_.spans, first_span));
    RETURN_IF_ERROR(AddWaits(*shard.shard, first_span));
    ASSIGN_OR_RETURN(const std::span<GpuEvent> events, AddEvents(shard, process, collectives));
    if (!process.HasHostSide()) return absl::OkStatus();
    LinkLaunches(process.with_spans, first_span, events, activity_);
    LendRangesToBackwardThreads(first_span, events, activity_);
    FindOwners(events);
    return absl::OkStatus();
  }

  // Only as far as it takes to link the events to their calls. It keeps nothing but the skips.
  absl::Status CheckLinks(const OpenShard& shard, const Process& process) {
    activity_.spans.clear();
    activity_.events = GpuEvents(rank_.launches);
    activity_.empty_launches.clear();
    for (const OpenShard* source : process.with_spans) {
      RETURN_IF_ERROR(LoadCauses(*source->shard, activity_));
    }
    NestSpans(activity_.spans, 0);
    ASSIGN_OR_RETURN(const std::span<GpuEvent> events, AddEvents(shard, process, {}));
    if (process.HasHostSide()) LinkLaunches(process.with_spans, 0, events, activity_);
    return absl::OkStatus();
  }

 private:
  struct KernelFacts {
    TextId name;
    KernelWork work;
    bool copies_or_fills;
  };

  // Returns their records.
  absl::StatusOr<std::span<GpuEvent>> AddEvents(const OpenShard& shard, const Process& process,
                                                std::span<const int32_t> collectives) {
    GpuEvents& events = activity_.events;
    const size_t first = events.size();
    const size_t first_record = events.records().size();
    RETURN_IF_ERROR(AddKernels(*shard.shard, process, collectives));
    for (const OpenShard* source : process.with_copies) RETURN_IF_ERROR(AddCopies(*source));
    const std::span<GpuEvent> records = events.records().subspan(first_record);
    for (GpuEvent& record : records) record.shard = &shard - rank_.shards.data();
    RETURN_IF_ERROR(EndCopyOverruns(shard, first));
    return records;
  }

  GpuEvent KernelAt(const Launch& launch, int64_t stream) const {
    const auto [name, work, copies_or_fills] = kernels_[rank_.ShapeOf(launch).kernel];
    return {.gpu = rank_.SiteOf(launch).gpu,
            .stream = stream,
            .work = work,
            .copies_or_fills = copies_or_fills,
            .name = name};
  }

  absl::Status AddKernels(const Shard& shard, const Process& process,
                          std::span<const int32_t> collectives) {
    const ShardTable* table = shard.FindTable(schema::kLaunches);
    if (table == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(const auto streams, CompactColumn::Read(*table, schema::kStream));
    ASSIGN_OR_RETURN(const auto queues, CompactColumn::Read(*table, schema::kQueue));
    const bool shares_records = !process.HasHostSide();
    std::vector<int64_t> correlations;
    if (!shares_records) {
      ASSIGN_OR_RETURN(correlations, table->ReadIntegers(schema::kCorrelation));
    }
    GpuEvents& events = activity_.events;
    absl::flat_hash_map<std::pair<uint32_t, int64_t>, uint32_t> shared;  // by site and stream
    for (const uint32_t index : process.launches) {
      UnwindIfCancelled();
      const Launch& launch = rank_.launches[index];
      const int64_t stream =
          streams[launch.row] != kNullInt ? streams[launch.row] : queues[launch.row];
      if (shares_records) {
        const auto [record, is_new] = shared.try_emplace({launch.site, stream});
        if (is_new) record->second = events.AddSharedRecord(KernelAt(launch, stream));
        events.AddLaunch(record->second, static_cast<int32_t>(index));
        continue;
      }
      GpuEvent& event = events.Add(KernelAt(launch, stream));
      event.start = launch.start;
      event.end = launch.start + launch.duration;
      event.correlation = correlations[launch.row];
      event.launch = static_cast<int32_t>(index);
      if (launch.row < collectives.size()) event.collective = collectives[launch.row];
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
      activity_.events.Add({.start = starts[row],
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
  absl::Status EndCopyOverruns(const OpenShard& shard, uint32_t first) {
    GpuEvents& events = activity_.events;
    if (events.size() == first || events[events.size() - 1].kind == GpuEvent::Kind::kKernel)
      return absl::OkStatus();
    std::vector<int64_t> queues;
    if (const ShardTable* table = shard.shard->FindTable(schema::kLaunches)) {
      ASSIGN_OR_RETURN(queues, table->ReadIntegers(schema::kQueue));
    }
    std::vector<StreamWork> work;
    work.reserve(events.size() - first);
    for (uint32_t i = first; i < events.size(); ++i) {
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
      events.RecordOf(ended.index).end = ended.end;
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
  for (GpuEvent& event : activity.events.records()) {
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
  const std::map<size_t, Process> processes = FindProcesses(rank);
  size_t copies = 0;
  for (const OpenShard& open : rank.shards) {
    if (const ShardTable* table = open.shard->FindTable(schema::kCopies)) copies += table->rows();
  }
  size_t records = copies;
  for (const auto& [index, process] : processes) {
    if (process.HasHostSide()) records += process.launches.size();
  }
  activity.events = GpuEvents(rank.launches);
  activity.events.Reserve(rank.launches.size() + copies, records);
  for (const auto& [index, process] : processes) {
    const OpenShard& shard = rank.shards[index];
    RETURN_IF_ERROR(WithContext(builder.AddProcess(shard, process), shard.path));
  }
  activity.events.SortByStart();
  RETURN_IF_ERROR(AttributeGraphReplays(rank, activity));
  InheritCollectives(activity);
  IndexFrames(activity);
  std::ranges::stable_sort(activity.waits, {}, &RecordedWait::call);
  return activity;
}

}  // namespace purlin
