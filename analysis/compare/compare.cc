#include "analysis/compare/compare.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "analysis/compare/noise.h"
#include "analysis/percent.h"
#include "base/cancellation.h"
#include "base/strings.h"
#include "gpu/kernel_names.h"
#include "shard/rank_coverage.h"

namespace purlin {
namespace {

// `idle_ranks` have no timings in any run, such as ranks that only write files, and are not
// missing.
std::optional<Mismatch> MissingRanks(const ComparedRun& run, int idle_ranks, double max_percent) {
  const int world_size = run.conditions.world_size;
  const bool on_gpus = run.conditions.timed && !run.conditions.host_only;
  const int missing = world_size - (on_gpus ? run.timed_ranks + idle_ranks : run.ranks);
  if (100.0 * missing <= max_percent * world_size) return std::nullopt;
  return Mismatch{Mismatch::Kind::kMissingRanks,
                  StrCat(run.name, " is missing ", missing, " of its ", world_size,
                         " ranks, more than --max-missing ", Percent(max_percent))};
}

std::optional<int> LoneRank(const ComparisonInputs& inputs) {
  for (const std::vector<ComparedRun>* side : {&inputs.candidates, &inputs.baseline}) {
    for (const ComparedRun& run : *side) {
      const pb::SourceSummary::Job& job = run.source->jobs(0);
      if (RankCoverage::Of(job).present == 1 && !job.one_rank_chosen())
        return job.summary().ranks(0).rank();
    }
  }
  return std::nullopt;
}

// Keeps the runs that the candidate can be judged by, or else sets `result.mismatch`.
void PrepareCheck(const CheckOptions& options, CheckResult& result) {
  ComparisonInputs& inputs = *result.compared.runs;
  const ComparedRun& run = inputs.candidates[0];
  int idle_ranks = INT32_MAX;
  for (const ComparedRun* each : inputs.AllRuns())
    idle_ranks = std::min(idle_ranks, each->ranks - each->timed_ranks);
  const auto missing_ranks = [&](const ComparedRun& each) {
    return MissingRanks(each, idle_ranks, options.max_missing_percent);
  };
  const auto incomplete = [&](const ComparedRun& each) {
    return missing_ranks(each) ? missing_ranks(each) : LostRecords(each);
  };
  const auto any_mismatch = [&](const ComparedRun& each) {
    std::optional<Mismatch> found = TimingMismatch(each, run);
    if (!found) found = SetUpMismatch(each, run, options.same_labels);
    return found ? found : incomplete(each);
  };
  const auto ranks_differ = [&](const ComparedRun* each) {
    return each->conditions.world_size != run.conditions.world_size || missing_ranks(*each);
  };
  result.mismatch = incomplete(run) ? incomplete(run) : FilterBaseline(inputs, any_mismatch);
  if (!result.mismatch) {
    result.mismatch = ChooseUnit(inputs);
  } else if (std::ranges::any_of(inputs.AllRuns(), ranks_differ)) {
    result.lone_rank = LoneRank(inputs);
  }
}

// A run that is much shorter than its baseline was not cut by the same clock. Windows of one length
// differ by up to an iteration, since they are measured from their first kernel to their last. This
// allows for windows of ten iterations.
constexpr double kSameLengthPercent = 10;

std::optional<WindowDoubt> DoubtAboutRate(const Comparison& comparison,
                                          const ComparedRun::Rate& rate, double job_percent) {
  if (rate.ambiguous) return WindowDoubt{WindowDoubt::Kind::kUncountableWork};
  const double from_kernels = comparison.PercentFromChangedKernels();
  const double edge_percent = PercentOfLog(rate.edge_error);
  if (from_kernels > job_percent && edge_percent > job_percent &&
      from_kernels - comparison.change.percent < edge_percent)
    return WindowDoubt{WindowDoubt::Kind::kTooShort, from_kernels};
  return std::nullopt;
}

std::optional<WindowDoubt> DoubtAboutWindows(const ComparisonInputs& inputs,
                                             const Comparison& comparison,
                                             const Thresholds& thresholds) {
  const ComparedRun& run = *comparison.run;
  if (run.by_steps || comparison.change.verdict == Verdict::kSlower) return std::nullopt;
  if (run.rate) return DoubtAboutRate(comparison, *run.rate, thresholds.job_percent);

  const auto ran_less_often = [](const KernelChange& kernel) {
    return kernel.after.launches > 0 && kernel.after.launches < kernel.before.launches;
  };
  if (comparison.change.percent < -kSameLengthPercent ||
      std::ranges::none_of(comparison.kernels, ran_less_often))
    return std::nullopt;
  ComparisonInputs windows = {.baseline = inputs.baseline, .candidates = {run}};
  if (ScaleToSameWork(windows)) return std::nullopt;
  const Comparison by_rate =
      Compare(windows.baseline, windows.candidates[0], thresholds, inputs.is_series());
  const double less_work =
      100 * (1 - (100 + comparison.change.percent) / (100 + by_rate.change.percent));
  const bool slower = by_rate.change.verdict == Verdict::kSlower ||
                      std::min(by_rate.change.percent, by_rate.PercentFromChangedKernels()) >
                          thresholds.job_percent;
  if (less_work <= thresholds.job_percent || !slower) return std::nullopt;
  return WindowDoubt{WindowDoubt::Kind::kUnmarked, by_rate.change.percent, less_work};
}

void NoteIncompleteRuns(ComparisonResult& result) {
  for (const ComparedRun* run : result.runs->AllRuns()) {
    if (const auto lost = LostRecords(*run)) result.incomplete_runs.push_back(*lost);
  }
}

void JudgeCandidate(const ComparedRun& run, const Thresholds& thresholds,
                    ComparisonResult& result) {
  const ComparisonInputs& inputs = *result.runs;
  Comparison comparison = Compare(inputs.baseline, run, thresholds, inputs.is_series());
  comparison.incomplete =
      run.lost_too_many() || std::ranges::any_of(inputs.baseline, &ComparedRun::lost_too_many);
  if (!comparison.incomplete) comparison.doubt = DoubtAboutWindows(inputs, comparison, thresholds);
  result.causes.push_back(CompareCauses(comparison, thresholds));
  if (result.by != CompareBy::kKernel)
    result.program_changes.push_back(CompareProgramParts(comparison, result.by, thresholds));
  result.comparisons.push_back(std::move(comparison));
  if (const auto difference = SetUpMismatch(inputs.baseline.back(), run))
    result.set_up_differences.push_back(*difference);
}

}  // namespace

absl::StatusOr<ComparisonResult> CompareRuns(ComparisonInputs inputs, const Thresholds& thresholds,
                                             CompareBy by, const ComparisonVisitor& visit) {
  for (const ComparedRun& run : inputs.candidates) {
    const auto timing = [&](const ComparedRun& each) { return TimingMismatch(each, run); };
    if (const auto mismatch = FilterBaseline(inputs, timing))
      return FailedPrecondition("nothing to compare: %s", mismatch->cause);
  }
  // Another GPU or world size is a fair thing to compare with, but not to mix into a baseline.
  if (inputs.is_series()) {
    FilterBaseline(
        inputs, [&](const ComparedRun& each) { return SetUpMismatch(each, inputs.candidates[0]); });
    FilterBaseline(inputs, LostRecords);
  }
  if (const auto mismatch = ChooseUnit(inputs))
    return FailedPrecondition("nothing to compare: %s", mismatch->cause);
  ComparisonResult result = {.runs = std::make_unique<ComparisonInputs>(std::move(inputs)),
                             .by = by};
  NoteIncompleteRuns(result);
  for (ComparedRun& run : result.runs->candidates) {
    RETURN_IF_ERROR(CheckCancelled());
    RETURN_IF_ERROR(FetchAgain(*result.runs, run));
    JudgeCandidate(run, thresholds, result);
    if (!visit) continue;
    RETURN_IF_ERROR(visit(result));
    result.comparisons.back().kernels = std::vector<KernelChange>();
    run.kernels.clear();
    run.source = nullptr;
  }
  return result;
}

CheckResult CheckRun(ComparisonInputs inputs, const CheckOptions& options) {
  CheckResult result;
  result.compared.runs = std::make_unique<ComparisonInputs>(std::move(inputs));
  result.compared.by = options.by;
  PrepareCheck(options, result);
  if (result.mismatch) return result;
  NoteIncompleteRuns(result.compared);
  JudgeCandidate(result.compared.runs->candidates[0], options.thresholds, result.compared);
  const Comparison& comparison = result.compared.comparisons[0];
  for (const KernelChange& kernel : comparison.kernels) {
    // A collective's time is mostly its wait for other ranks.
    if (options.gates_kernels && kernel.change.verdict == Verdict::kSlower &&
        kernel.change.percent > options.thresholds.kernel_percent &&
        WorkOfKernel(kernel.name) != KernelWork::kCommunication)
      result.failed_kernels.push_back(&kernel);
  }
  if (comparison.change.verdict == Verdict::kSlower ||
      result.compared.causes[0].slower_only_on_host || !result.failed_kernels.empty()) {
    result.outcome = CheckResult::Outcome::kRegression;
  } else if (!comparison.doubt) {
    result.outcome = CheckResult::Outcome::kPass;
  }
  return result;
}

}  // namespace purlin
