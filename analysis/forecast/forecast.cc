#include "analysis/forecast/forecast.h"

#include <set>
#include <utility>

#include "analysis/forecast/rank_work.h"
#include "analysis/simulate/chosen_device.h"
#include "base/strings.h"

namespace purlin {
namespace {

struct RankForecast {
  const JobShards* job = nullptr;
  int rank = 0;
  std::string from;  // empty if the rank has no timings, or its GPU is unknown
  std::string why_no_gpu;
  TimeBreakdown parts;
  ForecastBasis basis;
  int64_t unlinked_events = 0;
  std::vector<pb::Skip> skips;
};

absl::StatusOr<RankForecast> ForecastRank(const ForecastOptions& options, const JobShards& job,
                                          const Rank& rank) {
  RankForecast result{.job = &job, .rank = rank.number};
  if (rank.timing == Rank::Timing::kNone) return result;
  absl::StatusOr<RankDevice> device = DeviceOfRank(options.from, job.arch, rank.gpu);
  if (absl::IsFailedPrecondition(device.status())) {
    result.why_no_gpu = MessageOf(device.status());
    return result;
  }
  ASSIGN_OR_RETURN(RankDevice found, std::move(device));
  std::set<std::string>& assumptions = result.basis.assumptions;
  if (!found.doubt.empty()) assumptions.insert(found.doubt);
  if (rank.timing == Rank::Timing::kUnderCounters) {
    assumptions.insert("the times were taken while counters were collected, which slows kernels");
  }
  result.from = LabelOfDevice(found.device);
  // The same model means the same GPU, even if that was a partition or was described by a file.
  const bool same = !options.to.from_file && options.to.name == found.device.name;
  result.basis.to = same ? result.from : options.to.name;
  const Simulator from(std::move(found.device));
  const Simulator to(same ? from.device() : options.to);
  const Projector projector(from, to);
  ASSIGN_OR_RETURN(const Activity activity, Activity::Of(rank));
  result.skips.assign(activity.skips.begin(), activity.skips.end());
  ASSIGN_OR_RETURN(
      const RankWork work,
      GroupWork(rank, activity, {from.device(), projector.launch_us(), options.include_unlinked}));
  result.parts = ProjectRankWork(work, projector, result.basis);
  result.unlinked_events = work.unlinked_events;
  return result;
}

class ForecastMerger {
 public:
  explicit ForecastMerger(std::string to) { forecast_.to = std::move(to); }

  void Add(RankForecast rank) {
    if (!rank.why_no_gpu.empty()) {
      without_gpu_[{rank.job->name, rank.why_no_gpu}].push_back(StrCat(rank.rank));
      return;
    }
    if (rank.from.empty()) {
      ++untimed_ranks_;
      return;
    }
    const double weight = rank.job->weight;
    forecast_.parts.Add(rank.parts, weight);
    ForecastBasis& basis = forecast_.bases[rank.from];
    basis.to = rank.basis.to;
    basis.peaks.merge(rank.basis.peaks);
    basis.assumptions.merge(rank.basis.assumptions);
    forecast_.unlinked_events += rank.unlinked_events;
    if (rank.job->name.empty()) return;
    if (rank.job != std::exchange(job_, rank.job)) forecast_.jobs.push_back({job_->name, {}});
    TimesByKind& kinds = forecast_.jobs.back().by_kind;
    for (size_t i = 0; i < kinds.size(); ++i) kinds[i].Add(rank.parts.by_kind[i], weight);
  }

  absl::StatusOr<Forecast> Finish() && {
    forecast_.total = TotalOfKinds(forecast_.parts.by_kind);
    std::vector<std::string>& warnings = forecast_.warnings;
    for (const auto& [place, ranks] : without_gpu_) {
      const auto& [job, why] = place;
      const std::string prefix = job.empty() ? "" : job + ": ";
      if (forecast_.total.measured_us == 0) return FailedPrecondition("%s%s", prefix, why);
      warnings.push_back(StrCat(prefix, "left out ", ranks.size() > 1 ? "ranks " : "rank ",
                                ListSome(ranks, 8), ": ", why));
    }
    if (forecast_.total.measured_us == 0) {
      return FailedPrecondition("the source has no kernel times; a forecast needs a trace");
    }
    if (untimed_ranks_ > 0) {
      warnings.push_back(
          StrCat("left out ", Counted(untimed_ranks_, "rank"), " without kernel times"));
    }
    std::set<std::string> assumptions;
    for (const auto& [gpu, basis] : forecast_.bases) {
      assumptions.insert(basis.assumptions.begin(), basis.assumptions.end());
    }
    warnings.insert(warnings.end(), assumptions.begin(), assumptions.end());
    return std::move(forecast_);
  }

 private:
  Forecast forecast_;
  // Ranks, by job and cause.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> without_gpu_;
  const JobShards* job_ = nullptr;
  int64_t untimed_ranks_ = 0;
};

}  // namespace

absl::StatusOr<Forecast> ForecastWorkload(const Workload& workload, const ForecastOptions& options,
                                          Diagnostics& diagnostics) {
  ForecastMerger merger(options.to.name);
  RETURN_IF_ERROR(ScanRanks<RankForecast>(
      workload, &diagnostics,
      [&](const JobShards& job, const Rank& rank) -> absl::StatusOr<RankForecast> {
        absl::StatusOr<RankForecast> result = ForecastRank(options, job, rank);
        if (result.ok() || job.name.empty()) return result;
        return WithContext(result.status(), job.name);
      },
      [&](RankForecast rank) {
        for (const pb::Skip& skip : rank.skips) diagnostics.Add(*rank.job, skip);
        merger.Add(std::move(rank));
        return absl::OkStatus();
      }));
  return std::move(merger).Finish();
}

}  // namespace purlin
