#include "analysis/roofline/dispatches.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "base/strings.h"
#include "shard/shard_schema.h"

namespace purlin {
namespace {

constexpr auto kTraceColumns = std::to_array<std::string_view>(
    {schema::kStream, schema::kThread, schema::kKernelId, schema::kCorrelation, schema::kStart,
     schema::kEnd, schema::kScratch, schema::kLds, schema::kVgprs, schema::kAccumVgprs,
     schema::kSgprs, schema::kWorkgroupX, schema::kWorkgroupY, schema::kWorkgroupZ, schema::kGridX,
     schema::kGridY, schema::kGridZ});

struct DispatchStream {
  using Take = std::function<bool(const DispatchRoofline&)>;

  absl::Status operator()(const Take& take) const {
    return ForEachRank(workload, [&](const JobShards& job, const Rank& rank) {
      return StreamRank(job, rank, take);
    });
  }

  absl::StatusOr<bool> StreamRank(const JobShards& job, const Rank& rank, const Take& take) const {
    const RooflinePlan::Place* place = plan.PlaceOf(IndexOfJob(workload, job), rank.number);
    if (place == nullptr) return true;
    const CounterRecipe& recipe = plan.recipes[place->recipe];
    std::vector<std::vector<int64_t>> columns(has_details ? kTraceColumns.size() : 0);
    for (size_t c = 0; c < columns.size(); ++c) {
      ASSIGN_OR_RETURN(columns[c], rank.ReadLaunchColumn(kTraceColumns[c]));
    }
    std::vector<int64_t> trace(columns.size());
    DispatchRoofline record = {.gpu = place->gpu, .trace = trace};
    return ForEachLaunch(rank, plan.counters, true, [&](size_t i, Figures& figures) {
      const std::optional<LaunchWork> work = recipe.WorkOf(figures.counters());
      if (!work || work->passes_disagree) return true;
      const Launch& launch = rank.launches[i];
      record.dispatch = {job.name, rank.number, launch.id, rank.KernelOf(launch), &figures};
      if (rank.timing != Rank::Timing::kNone) {
        record.duration_ns = static_cast<double>(launch.duration);
      }
      record.work = *work;
      record.roofline = RooflineOf(*work, plan.gpus[place->gpu].model);
      if (!has_details) return take(record);
      figures.SetWork(*work, record.roofline.mix.peak, recipe);
      for (size_t c = 0; c < columns.size(); ++c) trace[c] = columns[c][i];
      record.time_percent = 100 * record.duration_ns * job.weight / total_ns;
      const StringMap<double>& shares = time_percents[place->gpu];
      const auto share = shares.find(record.dispatch.kernel);
      record.kernel_time_percent = share == shares.end() ? kNullDouble : share->second;
      return take(record);
    });
  }

  Workload workload;
  RooflinePlan plan;
  bool has_details = false;
  double total_ns = 0;
  std::vector<StringMap<double>> time_percents;  // for each GPU, by kernel
};

}  // namespace

int64_t DispatchRoofline::InTrace(std::string_view column) const {
  const size_t index = std::ranges::find(kTraceColumns, column) - kTraceColumns.begin();
  return index < trace.size() ? trace[index] : kNullInt;
}

RecordStream<DispatchRoofline> StreamDispatchPoints(Workload workload, RooflinePlan plan) {
  workload.progress = nullptr;
  return DispatchStream{std::move(workload), std::move(plan)};
}

RecordStream<DispatchRoofline> StreamDispatchDetails(Workload workload, RooflinePlan plan,
                                                     const RooflineMeasurements& measured) {
  workload.progress = nullptr;
  std::vector<StringMap<double>> shares(plan.gpus.size());
  for (const KernelRoofline& kernel : measured.kernels) {
    shares[kernel.gpu][kernel.name] = kernel.time_percent;
  }
  return DispatchStream{std::move(workload), std::move(plan), true, measured.total_ns,
                        std::move(shares)};
}

RecordStream<DispatchCounters> StreamMergedCounters(Workload workload,
                                                    std::vector<std::string> counters) {
  workload.progress = nullptr;
  return [workload = std::move(workload), counters = std::move(counters)](
             const std::function<bool(const DispatchCounters&)>& take) {
    return ForEachRank(workload, [&](const JobShards& job, const Rank& rank) {
      return ForEachLaunch(rank, counters, false, [&](size_t i, const Figures& figures) {
        const Launch& launch = rank.launches[i];
        return std::ranges::all_of(figures.counters(), [](double v) { return std::isnan(v); }) ||
               take({job.name, rank.number, launch.id, rank.KernelOf(launch), &figures});
      });
    });
  };
}

}  // namespace purlin
