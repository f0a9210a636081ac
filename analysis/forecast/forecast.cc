#include "analysis/forecast/forecast.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>
#include <utility>

#include "analysis/forecast/rank_work.h"
#include "analysis/merge/spread_scan.h"
#include "analysis/replay/job_replay.h"
#include "analysis/replay/stepped_ranks.h"
#include "analysis/simulate/chosen_device.h"
#include "analysis/wording.h"
#include "base/strings.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

struct RankForecast {
  int rank = 0;
  std::string from;  // empty if the rank has no timings, or its GPU is unknown
  std::string why_no_gpu;
  TimeBreakdown parts;
  ForecastBasis basis;
  int64_t unlinked_events = 0;
  double elapsed_ns = 0;
  std::vector<pb::Skip> skips;
  std::vector<RankCollectives> collectives;
  RankGraph graph;
  std::set<std::string> matched_patterns;
};

// On the time of each event, by the speed-ups and the network's factor.
std::vector<double> AskedFactors(const ForecastOptions& options, const Activity& activity,
                                 std::set<std::string>& matched_patterns) {
  std::vector<double> of_name(activity.texts.size());
  std::vector<double> factors;
  factors.reserve(activity.events.size());
  for (const GpuEvent& event : activity.events) {
    double& factor = of_name[event.name];
    if (factor == 0) {
      factor = event.work == KernelWork::kCommunication ? 1 / options.network_factor : 1;
      const std::string& name = activity.NameOf(event);
      for (const SpeedUp& speed_up : options.speed_ups) {
        if (!Contains(name, speed_up.pattern) && !Contains(ShortKernelName(name), speed_up.pattern))
          continue;
        factor /= speed_up.factor;
        matched_patterns.insert(speed_up.pattern);
      }
    }
    factors.push_back(factor);
  }
  return factors;
}

// Work that was launched before the recording is in no group. It goes as work of its name does.
void ApplyGroupFactors(const Activity& activity, const RankWork& work,
                       std::span<const double> of_group, std::span<double> factors) {
  std::vector<double> of_name(activity.texts.size(), 1);
  for (size_t i = factors.size(); i-- > 0;) {
    double& factor = of_name[activity.events[i].name];
    if (work.group_of_event[i] >= 0) factor = of_group[work.group_of_event[i]];
    factors[i] *= factor;
  }
}

void ForgetModelError(TimeBreakdown& parts) {
  const auto forget = [](ForecastTimes& times) { times.predicted_us = times.checked_us = 0; };
  std::ranges::for_each(parts.by_kind, forget);
  std::ranges::for_each(parts.by_method, forget);
  for (auto& [key, times] : parts.by_name) forget(times);
}

absl::StatusOr<RankForecast> ForecastRank(const ForecastOptions& options, const JobShards& job,
                                          const HostsOfRanks& hosts, const Rank& rank) {
  RankForecast result{.rank = rank.number};
  if (rank.timing == Rank::Timing::kNone) return result;
  absl::StatusOr<RankDevice> device = DeviceOfRank(options.from, job.arch, rank.gpu);
  // Between a GPU and itself every factor is 1, so any GPU can stand for an unknown one.
  const bool stands_in = !options.to && absl::IsFailedPrecondition(device.status());
  if (stands_in) device = RankDevice{Devices()[0]};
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
  result.from = stands_in ? "unknown" : LabelOfDevice(found.device);
  // The same model means the same GPU, even if that was a partition or was described by a file.
  const bool same =
      !options.to || (!options.to->from_file && options.to->name == found.device.name);
  result.basis.to = same ? result.from : options.to->name;
  const Simulator from(std::move(found.device));
  const Simulator to(same ? from.device() : *options.to);
  const Projector projector(from, to);
  ASSIGN_OR_RETURN(const Activity activity, Activity::Of(rank));
  result.skips.assign(activity.skips.begin(), activity.skips.end());
  std::vector<double> factors = AskedFactors(options, activity, result.matched_patterns);
  result.collectives = RankCollectives::Of(job, rank, activity);
  const int64_t world_size = std::max<int64_t>(
      {rank.world_size, job.expected_ranks, std::ssize(job.ranks), std::ssize(result.collectives)});
  const TransferShapes transfers =
      same ? TransferShapes()
           : ShapesOfTransfers(result.collectives, hosts, from.device().fabric, world_size);
  ASSIGN_OR_RETURN(const RankWork work, GroupWork(rank, activity,
                                                  {from.device(), projector.launch_us(),
                                                   options.include_unlinked, factors, transfers}));
  std::vector<double> of_group;
  result.parts = ProjectRankWork(work, projector, result.basis, of_group);
  if (stands_in) {
    result.basis = {.to = result.from};
    ForgetModelError(result.parts);
  }
  ApplyGroupFactors(activity, work, of_group, factors);
  const RankTime& time = work.operators.time;
  result.elapsed_ns =
      static_cast<double>(time.timeline.elapsed_ns()) * std::max<double>(1, time.by_gpu.size());
  ASSIGN_OR_RETURN(result.graph, BuildRankGraph({activity, result.collectives, options.step_ranges,
                                                 &work.operators, factors}));
  result.unlinked_events = work.unlinked_events;
  return result;
}

struct ForecastScan {
  static constexpr std::string_view kName = "forecast";
  using Part = RankForecast;

  absl::StatusOr<Part> Reduce(const JobShards& job, const Rank& rank) const {
    absl::StatusOr<RankForecast> result = ForecastRank(options, job, hosts.at(job.name), rank);
    if (result.ok() || job.name.empty()) return result;
    return WithContext(result.status(), job.name);
  }

  ForecastOptions options;
  std::map<std::string, HostsOfRanks> hosts;  // by job
};

// The forecast step, with the kernels' and the transfers' times moved to one end of their ranges.
absl::StatusOr<double> StepAtEndOfRange(const JobReplay& replay, const TimeBreakdown& parts,
                                        double ForecastTimes::* end, double forecast_ns) {
  const auto ratio = [&](const ForecastTimes& times) {
    return times.forecast_us > 0 ? times.*end / times.forecast_us : 1;
  };
  TimesByKind own_work = parts.by_kind;
  own_work[static_cast<size_t>(WorkKind::kCommunication)] = {};
  const double on_kernels = ratio(TotalOfKinds(own_work));
  const double on_transfers = ratio(parts.transfers);
  if (on_kernels == 1 && on_transfers == 1) return forecast_ns;
  return replay.StepWith([&](size_t, const LabelUse& use) {
    const TimeKind kind = replay.labels()[use.label].kind;
    if (kind == TimeKind::kTransfer) return use.factor * on_transfers;
    return use.factor * (kind == TimeKind::kKernel || kind == TimeKind::kCopy ? on_kernels : 1);
  });
}

class ForecastMerger {
 public:
  explicit ForecastMerger(std::string to) { forecast_.to = std::move(to); }

  absl::Status Add(const JobShards& job, RankForecast rank) {
    if (!rank.why_no_gpu.empty()) {
      without_gpu_[{job.name, rank.why_no_gpu}].push_back(StrCat(rank.rank));
      return absl::OkStatus();
    }
    if (rank.from.empty()) {
      ++untimed_ranks_;
      return absl::OkStatus();
    }
    const double weight = job.weight;
    forecast_.parts.Add(rank.parts, weight);
    ForecastBasis& basis = forecast_.bases[rank.from];
    basis.to = rank.basis.to;
    basis.peaks.merge(rank.basis.peaks);
    basis.assumptions.merge(rank.basis.assumptions);
    forecast_.unlinked_events += rank.unlinked_events;
    matched_patterns_.merge(rank.matched_patterns);
    if (&job != job_) {
      RETURN_IF_ERROR(ReplayJob());
      job_ = &job;
      if (!job_->name.empty()) forecast_.jobs.push_back({job_->name, {}});
    }
    elapsed_ns_ += rank.elapsed_ns;
    job_parts_.Add(rank.parts, 1);
    lacks_calls_ = lacks_calls_ || !rank.graph.has_calls;
    RETURN_IF_ERROR(AddToReplay(rank));
    if (job_->name.empty()) return absl::OkStatus();
    TimesByKind& kinds = forecast_.jobs.back().by_kind;
    for (size_t i = 0; i < kinds.size(); ++i) kinds[i].Add(rank.parts.by_kind[i], weight);
    return absl::OkStatus();
  }

  absl::StatusOr<Forecast> Finish(std::span<const SpeedUp> speed_ups) && {
    RETURN_IF_ERROR(ReplayJob());
    forecast_.total = TotalOfKinds(forecast_.parts.by_kind);
    std::vector<std::string>& warnings = forecast_.warnings;
    for (const auto& [place, ranks] : without_gpu_) {
      const auto& [job, why] = place;
      const std::string prefix = JobPrefix(job);
      if (forecast_.total.measured_us == 0) return FailedPrecondition("%s%s", prefix, why);
      warnings.push_back(StrCat(prefix, "left out ", ranks.size() > 1 ? "ranks " : "rank ",
                                ListSome(ranks, 8), ": ", why));
    }
    if (forecast_.total.measured_us == 0) {
      return FailedPrecondition("the source has no kernel times; a forecast needs a trace");
    }
    for (const SpeedUp& speed_up : speed_ups) {
      if (matched_patterns_.contains(speed_up.pattern)) continue;
      return InvalidArgument("no kernel's name contains '%s'", speed_up.pattern);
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
  absl::Status AddToReplay(RankForecast& rank) {
    if (rank.graph.steps.empty()) return absl::OkStatus();
    const SteppedRanks::Choice choice = stepped_.Add(rank.rank, rank.graph);
    if (choice == SteppedRanks::Choice::kLeaveOut) return absl::OkStatus();
    if (choice == SteppedRanks::Choice::kTakeInPlaceOfEarlier) replay_ = {};
    return replay_.Add(rank.rank, "", std::move(rank.graph), rank.collectives);
  }

  // Of the ranks that were added since the last call.
  absl::Status ReplayJob() {
    JobReplay replay = std::exchange(replay_, {});
    const double elapsed_ns = std::exchange(elapsed_ns_, 0);
    const TimeBreakdown parts = std::exchange(job_parts_, {});
    const SteppedRanks stepped = std::exchange(stepped_, {});
    if (replay.ranks().empty()) return absl::OkStatus();
    if (!stepped.any_marked()) forecast_.without_steps.push_back(job_->name);
    if (const auto warning = stepped.Warning())
      forecast_.warnings.push_back(JobPrefix(job_->name) + *warning);
    RETURN_IF_ERROR(replay.Finish());
    const ReplayBaseline& baseline = replay.baseline();
    StepForecast step{.measured_ns = baseline.recorded_ns,
                      .replay_error_percent = baseline.ErrorPercent(),
                      .partial_source = lacks_calls_ || 2 * baseline.untied_ports > baseline.ports};
    ASSIGN_OR_RETURN(step.forecast_ns,
                     replay.StepWith([](size_t, const LabelUse& use) { return use.factor; }));
    ASSIGN_OR_RETURN(step.low_ns,
                     StepAtEndOfRange(replay, parts, &ForecastTimes::low_us, step.forecast_ns));
    ASSIGN_OR_RETURN(step.high_ns,
                     StepAtEndOfRange(replay, parts, &ForecastTimes::high_us, step.forecast_ns));
    // A step that kernels do not limit can come out slightly longer with faster ones.
    std::tie(step.low_ns, step.high_ns) =
        std::minmax({step.low_ns, step.forecast_ns, step.high_ns});
    step.measured_elapsed_ns = elapsed_ns;
    step.forecast_elapsed_ns =
        step.measured_ns > 0 ? elapsed_ns * (step.forecast_ns / step.measured_ns) : elapsed_ns;
    if (!job_->name.empty()) forecast_.jobs.back().step = step;
    StepForecast& total = forecast_.step;
    total.measured_ns += job_->weight * step.measured_ns;
    total.forecast_ns += job_->weight * step.forecast_ns;
    total.low_ns += job_->weight * step.low_ns;
    total.high_ns += job_->weight * step.high_ns;
    total.measured_elapsed_ns += job_->weight * step.measured_elapsed_ns;
    total.forecast_elapsed_ns += job_->weight * step.forecast_elapsed_ns;
    total.partial_source = total.partial_source || step.partial_source;
    if (std::abs(step.replay_error_percent) > std::abs(total.replay_error_percent)) {
      total.replay_error_percent = step.replay_error_percent;
    }
    return absl::OkStatus();
  }

  Forecast forecast_;
  SteppedRanks stepped_;
  JobReplay replay_;
  double elapsed_ns_ = 0;    // of the ranks in `replay_`
  TimeBreakdown job_parts_;  // of the same ranks
  bool lacks_calls_ = false;
  std::set<std::string> matched_patterns_;
  // Ranks, by job and cause.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> without_gpu_;
  const JobShards* job_ = nullptr;
  int64_t untimed_ranks_ = 0;
};

}  // namespace

absl::StatusOr<Forecast> ForecastWorkload(const Workload& workload, const ForecastOptions& options,
                                          Diagnostics& diagnostics) {
  ForecastMerger merger(options.to ? options.to->name : "");
  ForecastScan scan = {options};
  for (const JobShards& job : workload.jobs) {
    HostsOfRanks& of_job = scan.hosts[job.name];
    for (const RankShards& rank : job.ranks) of_job.Add(rank.rank, rank.host);
  }
  const auto merge = [&](const ScanPiece& piece, RankForecast rank) {
    for (const pb::Skip& skip : rank.skips) diagnostics.Add(*piece.job, skip);
    return merger.Add(*piece.job, std::move(rank));
  };
  RETURN_IF_ERROR(SpreadScan(workload, &diagnostics, scan, merge));
  return std::move(merger).Finish(options.speed_ups);
}

}  // namespace purlin
