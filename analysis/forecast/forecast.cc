#include "analysis/forecast/forecast.h"

#include <map>
#include <set>
#include <utility>

#include "analysis/forecast/forecast_tables.h"
#include "analysis/forecast/rank_work.h"
#include "analysis/merge/scan.h"
#include "analysis/simulate/chosen_device.h"
#include "base/strings.h"
#include "commands/diagnostics.h"

namespace purlin {
namespace {

struct Request {
  Device to;
  std::optional<Device> from;
  bool with_unlinked = false;
};

absl::StatusOr<Device> TargetOf(const Flags& flags) {
  const std::vector<NamedText> files = flags.Files("to-file");
  if (files.empty() == !flags.Has("to")) {
    return InvalidArgument("name one GPU to forecast for, with --to MODEL or --to FILE.json");
  }
  return files.empty() ? DeviceNamed(flags.Text("to")) : ReadGpuFile(files.back());
}

struct RankForecast {
  const JobShards* job = nullptr;
  int rank = 0;
  std::string from;  // empty if the rank has no timings, or its GPU is unknown
  std::string why_no_gpu;
  Tally tally;
  Grounds grounds;
  int64_t unlinked_events = 0;
  std::vector<pb::Skip> skips;
};

absl::StatusOr<RankForecast> ForecastRank(const Request& request, const JobShards& job,
                                          const Rank& rank) {
  RankForecast result{.job = &job, .rank = rank.number};
  if (rank.timing == Rank::Timing::kNone) return result;
  absl::StatusOr<RankDevice> device = DeviceOfRank(request.from, job.arch, rank.gpu);
  if (absl::IsFailedPrecondition(device.status())) {
    result.why_no_gpu = MessageOf(device.status());
    return result;
  }
  ASSIGN_OR_RETURN(RankDevice found, std::move(device));
  std::set<std::string>& assumptions = result.grounds.assumptions;
  if (!found.doubt.empty()) assumptions.insert(found.doubt);
  if (rank.timing == Rank::Timing::kUnderCounters) {
    assumptions.insert("the times were taken while counters were collected, which slows kernels");
  }
  result.from = LabelOfDevice(found.device);
  // The same model means the same GPU, even if that was a partition or was described by a file.
  const bool same = !request.to.from_file && request.to.name == found.device.name;
  result.grounds.to = same ? result.from : request.to.name;
  const Simulator from(std::move(found.device));
  const Simulator to(same ? from.device() : request.to);
  const Projector projector(from, to);
  ASSIGN_OR_RETURN(const Activity activity, Activity::Of(rank));
  result.skips.assign(activity.skips.begin(), activity.skips.end());
  ASSIGN_OR_RETURN(
      const RankWork work,
      GroupWork(rank, activity, {from.device(), projector.launch_us(), request.with_unlinked}));
  result.tally = Tally::Of(work, projector, result.grounds);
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
    forecast_.tally.Add(rank.tally, weight);
    forecast_.grounds[rank.from].to = rank.grounds.to;
    forecast_.grounds[rank.from].peaks.merge(rank.grounds.peaks);
    assumptions_.merge(rank.grounds.assumptions);
    unlinked_events_ += rank.unlinked_events;
    if (rank.job->name.empty()) return;
    if (rank.job != std::exchange(job_, rank.job)) forecast_.jobs.push_back({job_->name, {}});
    TimesByKind& kinds = forecast_.jobs.back().second;
    for (size_t i = 0; i < kinds.size(); ++i) kinds[i].Add(rank.tally.kinds[i], weight);
  }

  absl::Status AddTo(Report& report) const {
    if (TotalOf(forecast_.tally.kinds).measured == 0) {
      if (!without_gpu_.empty()) {
        const auto& [job, why] = without_gpu_.begin()->first;
        return FailedPrecondition("%s%s", Prefix(job), why);
      }
      return FailedPrecondition("the source has no kernel times; a forecast needs a trace");
    }
    AddForecastTables(forecast_, report);
    if (unlinked_events_ > 0) {
      StrAppend(&report.FindTable("forecast")->note, " As in `report`, ",
                Counted(unlinked_events_, "GPU event"),
                " launched before the recording count only with --include_unlinked_kernels.");
    }
    for (const auto& [place, ranks] : without_gpu_) {
      const auto& [job, why] = place;
      report.warnings.push_back(StrCat(Prefix(job), "left out ",
                                       ranks.size() > 1 ? "ranks " : "rank ", ListSome(ranks, 8),
                                       ": ", why));
    }
    if (untimed_ranks_ > 0) {
      report.warnings.push_back(
          StrCat("left out ", Counted(untimed_ranks_, "rank"), " without kernel times"));
    }
    report.warnings.insert(report.warnings.end(), assumptions_.begin(), assumptions_.end());
    return absl::OkStatus();
  }

 private:
  static std::string Prefix(const std::string& job) { return job.empty() ? "" : job + ": "; }

  Forecast forecast_;
  // Ranks, by job and cause.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> without_gpu_;
  const JobShards* job_ = nullptr;
  std::set<std::string> assumptions_;
  int64_t unlinked_events_ = 0;
  int64_t untimed_ranks_ = 0;
};

}  // namespace

absl::StatusOr<Report> ForecastAnalysis(const Workload& workload, const Flags& flags) {
  Request request{.with_unlinked = flags.Has("include_unlinked_kernels")};
  ASSIGN_OR_RETURN(request.to, TargetOf(flags));
  ASSIGN_OR_RETURN(request.from, DeviceNamedByFlags(flags));
  ForecastMerger merger(request.to.name);
  Diagnostics diagnostics;
  RETURN_IF_ERROR(ScanRanks<RankForecast>(
      workload, &diagnostics,
      [&](const JobShards& job, const Rank& rank) -> absl::StatusOr<RankForecast> {
        absl::StatusOr<RankForecast> result = ForecastRank(request, job, rank);
        if (result.ok() || job.name.empty()) return result;
        return WithContext(result.status(), job.name);
      },
      [&](RankForecast rank) {
        for (const pb::Skip& skip : rank.skips) diagnostics.Add(*rank.job, skip);
        merger.Add(std::move(rank));
        return absl::OkStatus();
      }));
  Report report;
  RETURN_IF_ERROR(merger.AddTo(report));
  AddDiagnostics(diagnostics, report);
  return report;
}

}  // namespace purlin
