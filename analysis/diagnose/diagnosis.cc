#include "analysis/diagnose/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "analysis/diagnose/findings.h"
#include "analysis/replay/job_replay.h"
#include "analysis/roofline/roofline.h"
#include "analysis/simulate/chosen_device.h"
#include "analysis/trace/shape_efficiency.h"
#include "base/machine_failure.h"
#include "base/statistics.h"
#include "base/strings.h"

namespace purlin {
namespace {

// No kernel reaches its roof, and none takes less than a few microseconds. These give what a good
// one does reach. By judgement.
constexpr double kReachableShareOfRoof = 0.8;
constexpr double kShortestKernelNs = 5'000;
// With more of the critical path unexplained, a job cannot be called healthy. By judgement.
constexpr double kMaxUnexplainedShare = 0.1;

double ReachableNs(double roof_ns) { return kShortestKernelNs + roof_ns / kReachableShareOfRoof; }

// The kernels' distances from their roofs, as `roofline` gives them. They are worked out when the
// first rank with counters asks. Any thread may call it.
class CountedKernels {
 public:
  CountedKernels(const Workload& workload, const DiagnosisOptions& options)
      : workload_(workload), options_{.arch = options.device ? options.device->name : ""} {}

  // For each event, the share of its time that its counted work needs. Empty without counters.
  absl::StatusOr<std::vector<double>> SharesOf(const Rank& rank, const Activity& activity) {
    std::vector<double> shares;
    if (rank.passes.empty()) return shares;
    std::call_once(once_, [this] { status_ = Measure(); });
    RETURN_IF_ERROR(status_);
    for (const GpuEvent& event : activity.events) {
      double& share = shares.emplace_back(1);
      const auto found = time_at_roof_.find(activity.NameOf(event));
      const auto ns = static_cast<double>(event.end - event.start);
      if (found != time_at_roof_.end() && ns > 0) share = ReachableNs(found->second * ns) / ns;
    }
    return shares;
  }

 private:
  absl::Status Measure() {
    Diagnostics repeated;
    const auto roofline = AnalyzeRoofline({.jobs = workload_.jobs}, options_, repeated);
    // Other counters than the roofline's, or a GPU without ceilings, only leave kernels unjudged.
    if (!roofline.ok()) {
      return IsMachineFailure(roofline.status()) ? roofline.status() : absl::OkStatus();
    }
    for (const KernelRoofline& kernel : roofline->measured.kernels) {
      const double share = 1 - kernel.TimeAtStake() / kernel.total_ns;
      // On several GPU models, the one that promises least counts.
      if (share > 0) time_at_roof_[kernel.name] = std::max(time_at_roof_[kernel.name], share);
    }
    return absl::OkStatus();
  }

  const Workload& workload_;
  const RooflineOptions options_;
  std::once_flag once_;  // guards the two below
  absl::Status status_;
  std::map<std::string, double> time_at_roof_;  // as a share of the kernel's time
};

struct DiagnosedRank {
  RankOperators operators;
  std::vector<RankCollectives> collectives;
  RankGraph graph;
  int world_size = 0;
  std::map<double, double> flops_by_peak;  // of one step, by TFLOP/s; 0 stands for no known peak
  Skips skips;
};

// A call that began before the steady steps counts by the share of its kernels that ran in them.
std::map<double, double> FlopsOfStep(const RankOperators& operators, const RankGraph& graph) {
  std::vector<std::pair<double, double>> events(operators.modelled.size());  // steady, and all
  for (size_t i = 0; i < graph.in_steady_step.size(); ++i) {
    const int32_t row = operators.modelled_of_event[i];
    if (row < 0) continue;
    events[row].first += graph.in_steady_step[i] ? 1 : 0;
    ++events[row].second;
  }
  std::map<double, double> flops;
  for (size_t row = 0; row < events.size(); ++row) {
    const auto& [op, times] = operators.modelled[row];
    if (events[row].first == 0 || std::isnan(op.work.flops)) continue;
    const Rate* peak = op.device ? op.device->FindComputeSpec(op.work.ComputeSpec()) : nullptr;
    flops[peak != nullptr ? peak->peak : 0] += op.work.flops * std::ssize(times) *
                                               events[row].first / events[row].second /
                                               std::ssize(graph.steps);
  }
  return flops;
}

absl::StatusOr<DiagnosedRank> ReduceForDiagnosis(const DiagnosisOptions& options,
                                                 CountedKernels& counted, const JobShards& job,
                                                 const Rank& rank) {
  ASSIGN_OR_RETURN(const Activity activity, Activity::Of(rank));
  ASSIGN_OR_RETURN(const auto shares, counted.SharesOf(rank, activity));
  DiagnosedRank part{
      .operators = RankOperators::Of(job, rank, activity, {.device = options.device}),
      .collectives = RankCollectives::Of(job, rank, activity),
      .world_size = rank.world_size,
      .skips = activity.skips};
  part.graph =
      BuildRankGraph({activity, part.collectives, options.step_ranges, &part.operators, shares});
  part.flops_by_peak = FlopsOfStep(part.operators, part.graph);
  return part;
}

KnownRates RatesOfShapes(const OperatorProfile& profile) {
  KnownRates rates;
  for (const ShapeEfficiency& shape : RateShapes(profile, /*simulate=*/true).joined) {
    const double mean = shape.op.time.mean;
    if (shape.estimate) {
      rates.try_emplace(NameOfShape(shape.op), shape.SimulatedNs() / mean, KnownRate::kSimulator);
    } else if (!std::isnan(shape.roofline_ns) && !shape.op.work.on_matrix_units &&
               !shape.compute_bound) {
      rates.try_emplace(NameOfShape(shape.op), ReachableNs(shape.roofline_ns) / mean,
                        KnownRate::kBandwidth);
    }
  }
  return rates;
}

Diagnosis::Verdict VerdictOn(const Diagnosis& found) {
  using enum Diagnosis::Verdict;
  if (!found.findings.empty() &&
      found.findings[0].gain_ns >= Diagnosis::kNotableShare * found.step_ns) {
    return kHasFindings;
  }
  const bool doubtful =
      found.gaps.no_kernels || found.step_ns <= 0 ||
      std::abs(found.replay_error_percent) > Diagnosis::kMaxReplayErrorPercent ||
      found.CriticalNs(TimeKind::kUnexplained) > kMaxUnexplainedShare * found.step_ns ||
      // Causes can hide one another, so that removing any one of them gains nothing.
      found.CriticalNs(TimeKind::kKernel) < (1 - 2 * kMaxUnexplainedShare) * found.step_ns;
  return doubtful ? kInconclusive : kHealthy;
}

// Takes one job's ranks in order.
class JobDiagnoser {
 public:
  explicit JobDiagnoser(const JobShards& job) : job_(job), world_size_(job.expected_ranks) {}

  const JobShards& job() const { return job_; }

  absl::Status Add(DiagnosedRank part) {
    const RankGraph& graph = part.graph;
    world_size_ = std::max(world_size_, part.world_size);
    if (graph.steps.empty()) return absl::OkStatus();
    gaps_.no_kernels = gaps_.no_kernels || !graph.has_kernels;
    gaps_.no_calls = gaps_.no_calls || (graph.has_kernels && !graph.has_calls);
    gaps_.no_steps = gaps_.no_steps || !graph.has_marked_steps;
    steps_.push_back(std::ssize(graph.steps));
    for (const auto& [peak, flops] : part.flops_by_peak) flops_by_peak_[peak] += flops;
    RETURN_IF_ERROR(replay_.Add(part.operators.time.rank, part.operators.time.host,
                                std::move(part.graph), part.collectives));
    return profiler_.Add(std::move(part.operators));
  }

  absl::StatusOr<Diagnosis> Finish(Diagnostics& diagnostics) && {
    if (steps_.empty()) {
      return FailedPrecondition("%s has no times of kernels or host calls; record a trace",
                                job_.name.empty() ? "the source" : job_.name);
    }
    RETURN_IF_ERROR(replay_.Finish());
    for (const std::string& warning : replay_.warnings()) diagnostics.AddWarning(warning);
    ASSIGN_OR_RETURN(const OperatorProfile profile, std::move(profiler_).Finish());
    const ReplayBaseline& baseline = replay_.baseline();
    Diagnosis found{.job = job_.name,
                    .ranks = std::ssize(steps_),
                    .steps = Median(steps_),
                    .step_ns = baseline.recorded_ns,
                    .replay_error_percent = baseline.ErrorPercent(),
                    .gaps = gaps_};
    found.gaps.no_shapes = !gaps_.no_kernels && profile.modelled.empty();
    found.gaps.missing_ranks = std::max<int64_t>(0, world_size_ - found.ranks);
    found.gaps.untied_communication = 2 * baseline.untied_ports > baseline.ports;
    found.gaps.untied_ranks = found.ranks > 1 && baseline.untied_ports == baseline.ports;
    found.gaps.broken_cycles = baseline.broken_cycles;
    for (size_t i = 0; i < baseline.critical_ns.size(); ++i) {
      found.critical_ns[static_cast<size_t>(replay_.labels()[i].kind)] += baseline.critical_ns[i];
    }
    if (!flops_by_peak_.empty()) {
      found.flops = 0;
      for (const auto& [peak, flops] : flops_by_peak_) found.flops += flops / found.ranks;
      const double peak = std::ranges::max_element(flops_by_peak_, {}, [](const auto& entry) {
                            return entry.second;
                          })->first;
      if (peak > 0) found.mfu_percent = 100 * found.flops / found.step_ns / (1e3 * peak);
    }
    ASSIGN_OR_RETURN(found.findings, FindStepCauses(replay_, RatesOfShapes(profile)));
    found.verdict = VerdictOn(found);
    return found;
  }

 private:
  const JobShards& job_;
  int world_size_;
  JobReplay replay_;
  OperatorProfiler profiler_;
  SourceGaps gaps_;
  std::vector<int64_t> steps_;  // of each rank
  std::map<double, double> flops_by_peak_;
};

}  // namespace

absl::StatusOr<std::vector<Diagnosis>> Diagnose(const Workload& workload,
                                                const DiagnosisOptions& options,
                                                Diagnostics& diagnostics) {
  std::vector<Diagnosis> jobs;
  std::unique_ptr<JobDiagnoser> open;
  const auto finish = [&]() -> absl::Status {
    if (open == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(Diagnosis found, std::move(*open).Finish(diagnostics));
    jobs.push_back(std::move(found));
    return absl::OkStatus();
  };
  CountedKernels counted(workload, options);
  using Part = std::pair<const JobShards*, DiagnosedRank>;
  RETURN_IF_ERROR(ScanRanks<Part>(
      workload, &diagnostics,
      [&](const JobShards& job, const Rank& rank) -> absl::StatusOr<Part> {
        ASSIGN_OR_RETURN(DiagnosedRank part, ReduceForDiagnosis(options, counted, job, rank));
        return Part(&job, std::move(part));
      },
      [&](Part part) -> absl::Status {
        const JobShards& job = *part.first;
        for (const pb::Skip& skip : part.second.skips) diagnostics.Add(job, skip);
        if (open == nullptr || &open->job() != &job) {
          RETURN_IF_ERROR(finish());
          open = std::make_unique<JobDiagnoser>(job);
        }
        return open->Add(std::move(part.second));
      }));
  RETURN_IF_ERROR(finish());
  if (jobs.empty()) return FailedPrecondition("the source has no ranks");
  return jobs;
}

}  // namespace purlin
