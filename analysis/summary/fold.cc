#include "analysis/summary/fold.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/merge/counter_block.h"
#include "analysis/merge/pairing.h"
#include "analysis/merge/pauses.h"
#include "analysis/merge/timeline.h"
#include "analysis/summary/fold_activity.h"
#include "analysis/summary/rank_shapes.h"
#include "analysis/summary/summary.h"
#include "base/parallel.h"
#include "shard/column_chunk.h"
#include "shard/trace_schema.h"

namespace purlin {
namespace {

pb::LaunchShape ToMessage(const Shape& shape) {
  pb::LaunchShape message;
  if (shape.grid != kNullInt) message.set_grid(shape.grid);
  if (shape.workgroup != kNullInt) message.set_workgroup(shape.workgroup);
  if (shape.lds != kNullInt) message.set_lds_bytes(shape.lds);
  if (shape.scratch != kNullInt) message.set_scratch_bytes(shape.scratch);
  if (shape.vgprs != kNullInt) message.set_vgprs(shape.vgprs);
  if (shape.accum_vgprs != kNullInt) message.set_accum_vgprs(shape.accum_vgprs);
  if (shape.sgprs != kNullInt) message.set_sgprs(shape.sgprs);
  return message;
}

// As ShapeSummary.capped_total_ns defines it.
double CappedTotal(const std::vector<int64_t>& sorted) {
  const size_t count = sorted.size();
  const size_t capped = std::min(count / 2, 3 + count / 20);
  const int64_t cap = sorted[count - 1 - capped];
  int64_t total = 0;
  for (const int64_t time : sorted) total += std::min(time, cap);
  return static_cast<double>(total);
}

std::vector<pb::ShapeSummary> FoldTimes(const Rank& rank) {
  std::vector<std::vector<int64_t>> durations(rank.shapes.size());
  for (const Launch& launch : rank.launches)
    durations[rank.SiteOf(launch).shape].push_back(launch.duration);
  std::vector<pb::ShapeSummary> shapes(rank.shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    std::vector<int64_t>& times = durations[i];
    if (times.empty()) continue;
    std::ranges::sort(times);
    const double median = std::midpoint(static_cast<double>(times[(times.size() - 1) / 2]),
                                        static_cast<double>(times[times.size() / 2]));
    *shapes[i].mutable_shape() = ToMessage(rank.shapes[i]);
    shapes[i].set_count(std::ssize(times));
    shapes[i].set_total_ns(std::accumulate(times.begin(), times.end(), int64_t{0}));
    shapes[i].set_min_ns(times.front());
    shapes[i].set_max_ns(times.back());
    shapes[i].set_typical_total_ns(median * static_cast<double>(times.size()));
    shapes[i].set_capped_total_ns(CappedTotal(times));
  }
  return shapes;
}

absl::Status FoldCounters(const Rank& rank, std::vector<pb::ShapeSummary>& shapes,
                          pb::Summary& summary) {
  std::vector<uint32_t> counters;
  for (uint32_t i = 0; i < rank.counters.size(); ++i) {
    if (!rank.counters[i].ends_with(']')) counters.push_back(i);
  }
  if (counters.empty()) return absl::OkStatus();
  std::ranges::sort(counters, {},
                    [&](uint32_t i) -> const std::string& { return rank.counters[i]; });
  for (const uint32_t counter : counters) summary.add_counter_names(rank.counters[counter]);
  for (pb::ShapeSummary& shape : shapes) {
    shape.mutable_counter_sums()->Resize(summary.counter_names_size(), 0);
    shape.mutable_counter_launches()->Resize(summary.counter_names_size(), 0);
  }

  constexpr size_t kCountersPerTask = 32;
  const size_t tasks = (counters.size() + kCountersPerTask - 1) / kCountersPerTask;
  for (const std::vector<uint32_t>& batch : LaunchBatches(rank)) {
    const CounterBlock block(rank, batch);
    RETURN_IF_ERROR(ParallelFor(tasks, [&](size_t task) -> absl::Status {
      std::vector<double> values(kRowsPerGroup);
      const size_t end = std::min(counters.size(), (task + 1) * kCountersPerTask);
      for (size_t column = task * kCountersPerTask; column < end; ++column) {
        RETURN_IF_ERROR(block.Read(counters[column], values));
        for (size_t i = 0; i < batch.size(); ++i) {
          if (std::isnan(values[i])) continue;
          pb::ShapeSummary& shape = shapes[rank.SiteOf(rank.launches[batch[i]]).shape];
          shape.mutable_counter_sums()->mutable_data()[column] += values[i];
          ++shape.mutable_counter_launches()->mutable_data()[column];
        }
      }
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

void AddKernels(const Rank& rank, std::vector<pb::ShapeSummary> shapes, pb::Summary& summary) {
  std::vector<int> position(rank.kernels.size(), -1);
  int next_position = 0;
  for (const Launch& launch : rank.launches) {
    int& known = position[rank.ShapeOf(launch).kernel];
    if (known < 0) known = next_position++;
  }
  std::vector<uint32_t> order(shapes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t i) {
    return std::tie(rank.kernels[rank.shapes[i].kernel], rank.shapes[i]);
  });
  pb::KernelSummary* kernel = nullptr;
  for (const uint32_t i : order) {
    if (shapes[i].count() == 0) continue;
    const std::string& name = rank.kernels[rank.shapes[i].kernel];
    if (kernel == nullptr || kernel->name() != name) {
      kernel = summary.add_kernels();
      kernel->set_name(name);
      kernel->set_ranks(1);
      kernel->set_position(position[rank.shapes[i].kernel]);
    }
    kernel->set_count(kernel->count() + shapes[i].count());
    kernel->set_total_ns(kernel->total_ns() + shapes[i].total_ns());
    *kernel->add_shapes() = std::move(shapes[i]);
  }
}

// Also says whether any kernel communicates.
pb::Timeline TimelineOf(const Rank& rank, bool& communicates) {
  std::vector<KernelWork> work;
  work.reserve(rank.kernels.size());
  for (size_t i = 0; i < rank.kernels.size(); ++i) {
    communicates |= work.emplace_back(WorkOfKernel(rank.kernels[i])) == KernelWork::kCommunication;
  }
  TimelineMeter meter;
  for (const uint32_t i : rank.LaunchesByStart()) {
    const Launch& launch = rank.launches[i];
    meter.Add({launch.start, launch.start + launch.duration}, work[rank.ShapeOf(launch).kernel],
              rank.SiteOf(launch).shard);
  }
  return meter.Finish();
}

pb::RankRow RowOf(const Rank& rank, const pb::Summary& summary) {
  pb::RankRow row;
  row.set_rank(rank.number);
  row.set_host(rank.host);
  *row.mutable_gpu() = rank.gpu;
  row.mutable_gpu()->clear_properties();
  row.set_launches(std::ssize(rank.launches));
  for (const pb::KernelSummary& kernel : summary.kernels()) {
    row.set_kernel_ns(row.kernel_ns() + kernel.total_ns());
  }
  *row.mutable_shapes() = CostliestShapes(summary);
  *row.mutable_timeline() = summary.timeline();
  if (summary.has_steady_steps()) *row.mutable_steady_steps() = summary.steady_steps();
  if (rank.timing != Rank::Timing::kNone) {
    row.set_timing(rank.timing == Rank::Timing::kTraced ? pb::RankRow::TRACED
                                                        : pb::RankRow::UNDER_COUNTERS);
  }
  row.set_gpus_used(static_cast<int>(GpusOf(rank.sites).size()));
  row.set_has_host_events(std::ranges::any_of(rank.shards, [](const OpenShard& open) {
    return open.shard->FindTable(schema::kSpans) != nullptr;
  }));
  return row;
}

}  // namespace

absl::StatusOr<pb::Summary> FoldRank(const JobShards& job, const Rank& rank,
                                     std::optional<Activity>& activity, RecordedCalls& calls) {
  pb::Summary summary;
  summary.set_version(kSummaryVersion);
  summary.set_expected_ranks(rank.world_size);
  *summary.mutable_skips() = rank.skips;
  std::vector<pb::ShapeSummary> shapes = FoldTimes(rank);
  RETURN_IF_ERROR(FoldCounters(rank, shapes, summary));
  AddKernels(rank, std::move(shapes), summary);
  const bool beyond_launches = HasActivityBeyondLaunches(rank);
  bool communicates = false;
  if (!beyond_launches) *summary.mutable_timeline() = TimelineOf(rank, communicates);
  // Under counters, kernels run one at a time, so their waits are not the job's own.
  const bool may_wait = job.ranks.size() > 1 && rank.timing == Rank::Timing::kTraced;
  if (beyond_launches || (may_wait && communicates)) {
    ASSIGN_OR_RETURN(activity, Activity::Of(rank));
    const RankSteps steps = RankSteps::Of(*activity);
    if (beyond_launches) FoldActivity(*activity, steps, summary);
    if (may_wait) {
      calls = RecordedCalls::Of(job, rank, *activity, steps, summary.timeline().elapsed_ns());
    }
  }
  *summary.add_ranks() = RowOf(rank, summary);
  AddPauses(rank, summary);
  return summary;
}

}  // namespace purlin
