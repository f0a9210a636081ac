#include "analysis/roofline/measure.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "analysis/merge/spread_scan.h"
#include "analysis/merge/timeline.h"
#include "analysis/roofline/kernel_sums.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

struct RankSums {
  size_t gpu = 0;
  GpuTotals totals;
  std::vector<std::pair<std::string, KernelSums>> kernels;
  Skips skips;
  int64_t disagreeing = 0;
  int64_t lacking_other = 0;
  bool timed_under_counters = false;
};

GpuTotals TimesOf(const Rank& rank, double weight) {
  GpuTotals totals = {.ranks = 1, .launches = std::ssize(rank.launches)};
  std::map<int64_t, std::vector<Interval>> by_gpu;
  for (const Launch& launch : rank.launches) {
    totals.total_ns += static_cast<double>(launch.duration);
    by_gpu[rank.SiteOf(launch).gpu].push_back({launch.start, launch.start + launch.duration});
  }
  for (auto& [gpu, intervals] : by_gpu) {
    totals.active_ns += static_cast<double>(UnionLength(std::move(intervals)));
  }
  totals.total_ns *= weight;
  totals.active_ns *= weight;
  return totals;
}

void Merge(const GpuTotals& part, GpuTotals& total) {
  total.ranks += part.ranks;
  total.launches += part.launches;
  total.total_ns += part.total_ns;
  total.active_ns += part.active_ns;
  total.curved_percent.Merge(part.curved_percent);
  total.linear_percent.Merge(part.linear_percent);
}

void AddIncomplete(const LaunchGroup& launch, const Figures& figures, KernelSums::Shape& shape) {
  if (shape.has_whole_launch) return;
  shape.means.Add(figures, 1);
  if (std::isnan(launch.time)) {
    ++shape.untimed;
  } else {
    shape.timed = {shape.timed.count + 1, shape.timed.time + launch.time, launch.weight};
  }
}

// The file to blame when the total of vector instructions is less than its parts.
std::string_view FileOfVectorTotal(const Rank& rank) {
  const CounterColumn& column = rank.counter_columns[*rank.counters.Find("SQ_INSTS_VALU")].front();
  return rank.shards[rank.passes[column.pass].shard].path;
}

absl::StatusOr<RankSums> SumRank(const JobShards& job, const Rank& rank, const RooflinePlan& plan,
                                 const RooflinePlan::Place& place) {
  const CounterRecipe& recipe = plan.recipes[place.recipe];
  const GpuModel& model = plan.gpus[place.gpu].model;
  RankSums sums = {.gpu = place.gpu,
                   .totals = TimesOf(rank, job.weight),
                   .timed_under_counters = rank.timing == Rank::Timing::kUnderCounters};
  std::vector<KernelSums> kernels(rank.kernels.size());
  const auto add = [&](size_t i, Figures& figures) {
    const Launch& launch = rank.launches[i];
    const Shape& sizes = rank.ShapeOf(launch);
    KernelSums& kernel = kernels[sizes.kernel];
    KernelSums::Shape& shape =
        kernel.shapes[{static_cast<int64_t>(place.recipe), sizes.grid, sizes.workgroup, sizes.lds}];
    LaunchGroup group = {.weight = job.weight};
    if (rank.timing != Rank::Timing::kNone) group.time = static_cast<double>(launch.duration);
    ++kernel.launches;
    const std::optional<LaunchWork> work = recipe.WorkOf(figures.counters());
    if (!work) {
      AddIncomplete(group, figures, shape);
      return true;
    }
    shape.has_whole_launch = true;
    if (work->passes_disagree) {
      ++sums.disagreeing;
      CountSkip(
          sums.skips, skips::kInconsistentCounters,
          {.detail = StrCat("SQ_INSTS_VALU of dispatch ", launch.id, " is less than its parts"),
           .file = FileOfVectorTotal(rank)});
      return true;
    }
    if (work->lacks_other) ++sums.lacking_other;
    kernel.Add(group, *work, figures, recipe, model, sums.totals);
    return true;
  };
  RETURN_IF_ERROR(ForEachLaunch(rank, plan.counters, true, add).status());
  for (size_t id = 0; id < kernels.size(); ++id) {
    if (kernels[id].launches == 0) continue;
    kernels[id].NameRank(StrCat(job.name, job.name.empty() ? "" : ":", rank.number));
    sums.kernels.emplace_back(rank.kernels[id], std::move(kernels[id]));
  }
  return sums;
}

struct RooflineScan {
  static constexpr std::string_view kName = "roofline";
  using Part = RankSums;

  absl::StatusOr<Part> Reduce(const ScanPiece& piece, JoinedRanks ranks) const {
    const Rank& rank = ranks.front();
    const RooflinePlan::Place* place = plan.PlaceOf(piece.job_index, rank.number);
    if (place == nullptr) return RankSums();
    return SumRank(*piece.job, rank, plan, *place);
  }

  RooflinePlan plan;
};

void AddKernel(const KernelRoofline& kernel, GpuTotals& gpu) {
  ++gpu.kernels;
  gpu.counted_launches += kernel.count;
  if (kernel.total_ns > 0) gpu.counted_ns += kernel.total_ns;
  if (std::isnan(kernel.TimeAtStake())) return;
  gpu.at_stake_ns += kernel.TimeAtStake();
  gpu.verdict_percent.Add(kernel.standing.percent, kernel.total_ns);
}

void WarnOfGaps(const RooflineMeasurements& result, int64_t disagreeing, int64_t lacking_other,
                Diagnostics& diagnostics) {
  int64_t launches = 0;
  int64_t left_out = -disagreeing;
  for (const GpuTotals& gpu : result.gpus) {
    launches += gpu.launches;
    left_out += gpu.launches - gpu.counted_launches;
  }
  if (left_out > 0) {
    diagnostics.AddWarning(StrCat("the roofline leaves out ", GroupDigits(StrCat(left_out)), " of ",
                                  Counted(launches, "launch", "launches"),
                                  " for lack of counters or timing"));
  }
  if (lacking_other > 0) {
    diagnostics.AddWarning(
        StrCat("the counters SQ_INSTS_VALU_MFMA_<type> are missing, so the operations of ",
               Counted(lacking_other, "launch", "launches"),
               " with matrix work leave out moves, comparisons and other untyped instructions"));
  }
}

}  // namespace

double KernelRoofline::TimeAtStake() const {
  if (std::isnan(standing.percent) || standing.IsImpossible()) return kNullDouble;
  return total_ns * std::max(0.0, 1 - standing.percent / 100);
}

bool KernelRoofline::VerdictDiffers() const {
  return standing.IsImpossible() || std::abs(percent - standing.percent) > kAtRoofPercent - 100;
}

absl::StatusOr<RooflineMeasurements> MeasureRoofline(const Workload& workload,
                                                     const RooflinePlan& plan,
                                                     Diagnostics& diagnostics) {
  RooflineMeasurements result = {.gpus = std::vector<GpuTotals>(plan.gpus.size())};
  std::map<std::pair<std::string, size_t>, KernelSums> kernels;
  int64_t disagreeing = 0;
  int64_t lacking_other = 0;
  const auto merge = [&](const ScanPiece& piece, const RankSums& rank) {
    Merge(rank.totals, result.gpus[rank.gpu]);
    for (const auto& [name, sums] : rank.kernels) kernels[{name, rank.gpu}].Merge(sums);
    for (const pb::Skip& skip : rank.skips) diagnostics.Add(*piece.job, skip);
    disagreeing += rank.disagreeing;
    lacking_other += rank.lacking_other;
    result.timed_under_counters |= rank.timed_under_counters;
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(SpreadScan(workload, nullptr, RooflineScan{plan}, merge));

  for (auto& [key, sums] : kernels) {
    const GpuModel& model = plan.gpus[key.second].model;
    sums.EstimateShapes(plan, model, result.gpus[key.second]);
    KernelRoofline kernel = sums.Finish(model);
    if (kernel.count == 0) continue;
    std::tie(kernel.name, kernel.gpu) = key;
    if (kernel.total_ns > 0) result.total_ns += kernel.total_ns;
    result.kernels.push_back(std::move(kernel));
  }
  for (KernelRoofline& kernel : result.kernels) {
    kernel.time_percent = 100 * kernel.total_ns / result.total_ns;
  }
  std::ranges::stable_sort(result.kernels, std::greater(), [](const KernelRoofline& kernel) {
    return std::isnan(kernel.total_ns) ? 0 : kernel.total_ns;
  });
  for (const KernelRoofline& kernel : result.kernels) AddKernel(kernel, result.gpus[kernel.gpu]);
  WarnOfGaps(result, disagreeing, lacking_other, diagnostics);
  return result;
}

}  // namespace purlin
