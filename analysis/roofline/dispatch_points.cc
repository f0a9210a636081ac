#include "analysis/roofline/dispatch_points.h"

#include <algorithm>

#include "analysis/roofline/figures.h"

namespace purlin {
namespace {

absl::StatusOr<bool> StreamRank(const JobShards& job, const Rank& rank, const RooflinePlan& plan,
                                const RooflinePlan::Place& place, const RowSink& sink) {
  const RooflineGpu& gpu = plan.gpus[place.gpu];
  return ForEachLaunch(rank, plan.counters, true, [&](size_t i, const Figures& figures) {
    const std::optional<LaunchWork> work = plan.recipes[place.recipe].WorkOf(figures.counters());
    if (!work || work->passes_disagree) return true;
    const Roofline roofline = RooflineOf(*work, gpu.model);
    const Launch& launch = rank.launches[i];
    const double duration =
        rank.timing == Rank::Timing::kNone ? kNullDouble : static_cast<double>(launch.duration);
    Row row = {rank.KernelOf(launch),
               job.name.empty() ? Cell() : Cell(job.name),
               rank.number,
               launch.id,
               WholeIfExact(duration),
               work->TotalOperations() / duration,
               roofline.curved.PercentReached(*work, duration),
               LimiterName(roofline.curved.limiter)};
    for (int level = 0; level < kMemoryLevels; ++level) {
      row.emplace_back(work->bytes[level] > 0 ? roofline.intensity[level] : kNullDouble);
    }
    row.emplace_back(gpu.label);
    return sink(row);
  });
}

}  // namespace

void AddDispatchPoints(Workload workload, RooflinePlan plan, Report& report) {
  const bool is_bundle = !workload.jobs.front().name.empty();
  Table& table = report.AddTable("dispatch_points", "Roofline by Dispatch",
                                 {{"KernelName", Style::kName},
                                  {"Job", Style::kPlain, !is_bundle},
                                  {"Rank", Style::kIdentifier, plan.places.size() < 2},
                                  {"Dispatch_ID", Style::kIdentifier},
                                  {"RuntimeNs", Style::kNanoseconds},
                                  {"Throughput"},
                                  {"PercentAchieved", Style::kPercentOfPeak},
                                  {"LIMITER"}});
  for (int level = 0; level < kMemoryLevels; ++level) {
    table.columns.push_back(
        {StrCat("AI_", kMemoryLevelNames[level], "_TOT"), Style::kPlain, level != kHbm});
  }
  table.columns.push_back({"GPU", Style::kPlain, plan.gpus.size() < 2});
  table.shown_rows = 20;
  workload.progress = nullptr;
  table.stream = [workload = std::move(workload), plan = std::move(plan)](const RowSink& sink) {
    return ForEachRank(workload, [&](const JobShards& job, const Rank& rank) {
      const RooflinePlan::Place* place = plan.PlaceOf(IndexOfJob(workload, job), rank.number);
      return place == nullptr ? absl::StatusOr<bool>(true)
                              : StreamRank(job, rank, plan, *place, sink);
    });
  };
}

}  // namespace purlin
