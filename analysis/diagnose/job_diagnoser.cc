#include "analysis/diagnose/job_diagnoser.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "analysis/diagnose/findings.h"
#include "analysis/replay/job_replay.h"
#include "analysis/trace/shape_efficiency.h"
#include "analysis/wording.h"
#include "base/parallel.h"
#include "base/statistics.h"
#include "base/strings.h"

namespace purlin {
namespace {

// With more of the critical path unexplained, a job cannot be called healthy. By judgement.
constexpr double kMaxUnexplainedShare = 0.1;
// With more of the transfers untied, a late rank may hide in them. By judgement.
constexpr double kMaxUntiedShare = 0.25;

// A call that began before the steady steps counts by the share of its kernels that ran in them.
std::map<double, double> FlopsOfStep(const RankOperators& operators, const RankGraph& graph) {
  std::vector<std::pair<double, double>> events(operators.modelled.size());  // steady, and all
  for (size_t i = 0; i < graph.in_steady_step.size(); ++i) {
    const int32_t row = operators.ModelledOf(i);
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

// Several groups may call a collective of one size. The slowest holds the others up.
std::map<std::string, LinkComparison> LinksByLabel(const LinkComparer& comparer,
                                                   const MatchedCollectives& matched) {
  std::map<std::string, LinkComparison> by_label;
  for (const auto& [kind, links] : comparer.Compare(matched)) {
    LinkComparison& slowest = by_label[NameOfCollective(matched.kinds[kind], "")];
    if (links.latency_ns > slowest.latency_ns || slowest.ranks == 0) slowest = links;
  }
  return by_label;
}

Diagnosis::Verdict VerdictOn(const Diagnosis& found) {
  using enum Diagnosis::Verdict;
  if (!found.findings.empty() &&
      found.findings[0].gain_ns >= Diagnosis::kNotableShare * found.step_ns) {
    return kHasFindings;
  }
  const bool doubtful =
      found.gaps.no_kernels || found.gaps.under_counters || found.step_ns <= 0 ||
      std::abs(found.replay_error_percent) > Diagnosis::kMaxReplayErrorPercent ||
      found.CriticalNs(TimeKind::kUnexplained) > kMaxUnexplainedShare * found.step_ns ||
      // Causes can hide one another, so that removing any one of them gains nothing.
      found.CriticalNs(TimeKind::kKernel) < (1 - 2 * kMaxUnexplainedShare) * found.step_ns;
  return doubtful ? kInconclusive : kHealthy;
}

}  // namespace

absl::StatusOr<DiagnosisBasis> DiagnosisBasis::Of(const JobShards& job, const Rank& rank,
                                                  const Activity& activity,
                                                  const ProfileOptions& profile,
                                                  std::span<const std::string> step_ranges) {
  DiagnosisBasis basis;
  RETURN_IF_ERROR(ParallelFor(2, [&](size_t half) {
    if (half == 0) {
      basis.operators = RankOperators::Of(job, rank, activity, profile);
    } else {
      basis.outline = GraphOutline::Of(activity, step_ranges);
    }
    return absl::OkStatus();
  }));
  return basis;
}

absl::StatusOr<DiagnosedRank> DiagnosedRank::Of(const JobShards& job, const Rank& rank,
                                                const Activity& activity,
                                                const DiagnosisBasis& basis,
                                                const DiagnosisOptions& options,
                                                const CountedKernels* counted) {
  const RankOperators& operators = basis.operators;
  std::vector<double> shares;
  if (counted != nullptr) {
    ASSIGN_OR_RETURN(shares, counted->SharesOf(rank, activity));
  }
  DiagnosedRank part{.number = rank.number,
                     .host = rank.host,
                     .gpu = operators.time.gpu_doubt.empty() ? operators.time.gpu : "",
                     .world_size = rank.world_size,
                     .has_roofline = !shares.empty(),
                     .under_counters = rank.timing == Rank::Timing::kUnderCounters,
                     .collectives = RankCollectives::Of(job, rank, activity)};
  GraphInput input{activity, part.collectives, options.step_ranges, &operators, shares};
  ASSIGN_OR_RETURN(part.graph, BuildRankGraph(input, basis.outline));
  part.flops_by_peak = FlopsOfStep(operators, part.graph);
  std::set<ServingPhase> phases;
  for (const ServingBatch& batch : part.graph.batches) {
    if (options.phases && batch.phase) phases.insert(*batch.phase);
  }
  for (const ServingPhase phase : phases) {
    input.phase = phase;
    DiagnosedRank& within = part.phases.emplace_back(
        DiagnosedRank{.number = part.number, .host = part.host, .collectives = part.collectives});
    ASSIGN_OR_RETURN(within.graph, BuildRankGraph(input));
    within.flops_by_peak = FlopsOfStep(operators, within.graph);
  }
  return part;
}

absl::Status JobDiagnoser::Add(DiagnosedRank part) {
  const RankGraph& graph = part.graph;
  world_size_ = std::max(world_size_, part.world_size);
  links_.Add(name_, part.number, part.host, part.gpu);
  if (graph.steps.empty()) return absl::OkStatus();
  const SteppedRanks::Choice choice = stepped_.Add(part.number, graph);
  if (choice == SteppedRanks::Choice::kLeaveOut) return absl::OkStatus();
  if (choice == SteppedRanks::Choice::kTakeInPlaceOfEarlier) ForgetRanks();
  gaps_.no_kernels = gaps_.no_kernels || !graph.has_kernels;
  gaps_.no_calls = gaps_.no_calls || (graph.has_kernels && !graph.has_calls);
  gaps_.no_steps = !stepped_.any_marked();
  gaps_.serves = gaps_.serves || !graph.batches.empty();
  gaps_.under_counters = gaps_.under_counters || part.under_counters;
  for (const ServingBatch& batch : graph.batches) {
    const auto batches = static_cast<double>(graph.batches.size());
    load_.requests += static_cast<double>(batch.requests) / batches;
    load_.min_requests = std::min(load_.min_requests, batch.requests);
    load_.max_requests = std::max(load_.max_requests, batch.requests);
    load_.prefill_tokens += batch.prefill_tokens / batches;
    load_.decode_tokens += batch.decode_tokens / batches;
  }
  for (DiagnosedRank& within : part.phases) {
    std::unique_ptr<JobDiagnoser>& diagnoser =
        phases_[within.graph.batches[0].phase.value_or(ServingPhase::kDecode)];
    if (diagnoser == nullptr) diagnoser = std::make_unique<JobDiagnoser>(JobDiagnoser());
    RETURN_IF_ERROR(diagnoser->Add(std::move(within)));
  }
  has_roofline_ = has_roofline_ || part.has_roofline;
  steps_.push_back(std::ssize(graph.steps));
  for (const auto& [peak, flops] : part.flops_by_peak) flops_by_peak_[peak] += flops;
  return replay_.Add(part.number, std::move(part.host), std::move(part.graph), part.collectives);
}

// They had no marked steps, and so no batches or phases either.
void JobDiagnoser::ForgetRanks() {
  replay_ = {};
  gaps_ = {};
  has_roofline_ = false;
  steps_.clear();
  flops_by_peak_.clear();
}

absl::StatusOr<Diagnosis> JobDiagnoser::Finish(const ShapeEfficiencies& shapes,
                                               Diagnostics& diagnostics) && {
  if (steps_.empty()) {
    return FailedPrecondition("%s has no times of kernels or host calls; record a trace",
                              name_.empty() ? "the source" : name_);
  }
  const KnownRates rates = RatesOfShapes(shapes);
  gaps_.no_shapes = !gaps_.no_kernels && shapes.modelled.empty() && !has_roofline_;
  ASSIGN_OR_RETURN(Diagnosis found, Conclude(rates));
  for (const std::string& warning : replay_.warnings()) diagnostics.AddWarning(warning);
  if (const auto warning = stepped_.Warning()) diagnostics.AddWarning(JobPrefix(name_) + *warning);
  RETURN_IF_ERROR(DiagnosePhases(rates, found));
  return found;
}

absl::Status JobDiagnoser::DiagnosePhases(const KnownRates& rates, Diagnosis& job) {
  double total_ns = 0;
  for (const auto& [phase, diagnoser] : phases_) {
    diagnoser->name_ = name_;
    diagnoser->gaps_ = gaps_;
    diagnoser->links_ = links_;
    ASSIGN_OR_RETURN(Diagnosis found, diagnoser->Conclude(rates));
    found.gaps.missing_ranks = job.gaps.missing_ranks;
    ServingLoad& load = found.load = diagnoser->load_;
    load.phase = phase;
    for (double* mean : {&load.requests, &load.prefill_tokens, &load.decode_tokens})
      *mean /= static_cast<double>(found.ranks);
    for (const int64_t steps : diagnoser->steps_)
      load.time_share += found.step_ns * static_cast<double>(steps);
    total_ns += load.time_share;
    job.phases.push_back(std::move(found));
  }
  for (Diagnosis& phase : job.phases) phase.load.time_share /= total_ns;
  return absl::OkStatus();
}

absl::StatusOr<Diagnosis> JobDiagnoser::Conclude(const KnownRates& rates) {
  std::map<std::string, LinkComparison> links;
  RETURN_IF_ERROR(replay_.Finish(
      [&](const MatchedCollectives& matched) { links = LinksByLabel(links_, matched); }));
  const ReplayBaseline& baseline = replay_.baseline();
  Diagnosis found{.job = name_,
                  .ranks = std::ssize(steps_),
                  .steps = Median(steps_),
                  .step_ns = baseline.recorded_ns,
                  .replay_error_percent = baseline.ErrorPercent(),
                  .gaps = gaps_};
  found.gaps.missing_ranks = std::max<int64_t>(0, world_size_ - found.ranks);
  found.gaps.untied_communication =
      baseline.untied_transfers_ns > kMaxUntiedShare * baseline.all_transfers_ns;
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
  for (const ReplayedRank& rank : replay_.ranks()) {
    const auto steps = static_cast<double>(found.ranks * std::ssize(rank.steps));
    for (const LabelUse& use : rank.uses) {
      const auto kind = static_cast<size_t>(replay_.labels()[use.label].kind);
      found.spent_ns[kind] += use.ns / steps;
      found.occurrences[kind] += static_cast<double>(use.count) / steps;
    }
  }
  RETURN_IF_ERROR(FindStepCauses(replay_, rates, found));
  for (StepFinding& finding : found.findings) {
    if (finding.cause != StepCause::kCommunication) continue;
    const auto compared = links.find(finding.subjects[0].name);
    if (compared != links.end()) finding.links = compared->second;
  }
  if (shape_gains_) {
    ASSIGN_OR_RETURN(found.shape_gain_ns, GainsOfShapes(replay_, rates));
  }
  found.verdict = VerdictOn(found);
  return found;
}

}  // namespace purlin
