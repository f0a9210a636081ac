#include "analysis/compare/windows.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "base/strings.h"
#include "commands/sentences.h"

namespace purlin {
namespace {

// Windows of one length differ by up to an iteration, since they are measured from their first
// kernel to their last. This allows for windows of ten iterations.
constexpr double kSameLengthPercent = 10;

std::string DoubtAboutRate(const Comparison& comparison, const Thresholds& thresholds) {
  const ComparedRun& run = *comparison.run;
  if (run.rate->ambiguous) {
    return StrCat("Many kernels of ", run.name,
                  " now run more or less often than the others, so the windows do not show how "
                  "many iterations they hold. Record whole runs, or mark their steps");
  }
  const double from_kernels = comparison.PercentFromChangedKernels();
  const double edge_percent = 100 * std::expm1(run.rate->edge_error);
  if (from_kernels > thresholds.job_percent && edge_percent > thresholds.job_percent &&
      from_kernels - comparison.change.percent < edge_percent) {
    return StrCat("Slower kernels add ", Percent(from_kernels), " to the time of ", run.name,
                  ", but the windows are too short to show whether the job is slower. Record "
                  "longer ones, or mark their steps");
  }
  return "";
}

std::string DoubtAboutWholeRuns(const Contest& contest, const Comparison& comparison,
                                const Thresholds& thresholds, bool is_series) {
  const ComparedRun& run = *comparison.run;
  const auto ran_less_often = [](const KernelChange& kernel) {
    return kernel.after.launches > 0 && kernel.after.launches < kernel.before.launches;
  };
  if (comparison.change.percent < -kSameLengthPercent ||
      std::ranges::none_of(comparison.kernels, ran_less_often))
    return "";
  Contest windows = {.baseline = contest.baseline, .candidates = {run}};
  if (!GoByRate(windows).empty()) return "";
  const Comparison by_rate =
      Compare(windows.baseline, windows.candidates[0], thresholds, is_series);
  const double less_work =
      100 * (1 - (100 + comparison.change.percent) / (100 + by_rate.change.percent));
  const bool slower = by_rate.change.verdict == Verdict::kSlower ||
                      std::min(by_rate.change.percent, by_rate.PercentFromChangedKernels()) >
                          thresholds.job_percent;
  if (less_work <= thresholds.job_percent || !slower) return "";
  return StrCat(run.name, " did ", Percent(less_work),
                " less work than the baseline in about the same time. If the runs are windows that "
                "the clock cut from longer ones, it is ",
                Percent(by_rate.change.percent), " slower: add --windowed to judge them so");
}

}  // namespace

bool HasWindows(const Contest& contest) {
  return std::ranges::any_of(contest.candidates, &ComparedRun::windowed) ||
         std::ranges::any_of(contest.baseline, &ComparedRun::windowed);
}

void KeepToOneKindOfRun(Contest& contest) {
  std::vector<ComparedRun>& baseline = contest.baseline;
  const bool of_windows = std::ranges::any_of(contest.candidates, &ComparedRun::windowed);
  if (std::ranges::all_of(baseline, &ComparedRun::windowed)) return;
  const auto first_window =
      std::ranges::find(baseline, true, &ComparedRun::windowed) - baseline.begin();
  for (auto i = std::ssize(baseline) - 1; i >= first_window; --i) {
    if (!contest.optional[i] || baseline[i].windowed == of_windows) continue;
    contest.warnings.push_back(StrCat("a run was left out of the baseline, since ",
                                      baseline[i].name,
                                      of_windows ? " is a whole run" : " is a window"));
    baseline.erase(baseline.begin() + i);
    contest.optional.erase(contest.optional.begin() + i);
  }
}

std::string GoByRate(Contest& contest) {
  const ComparedRun reference = contest.baseline.back();
  for (std::vector<ComparedRun>* side : {&contest.baseline, &contest.candidates}) {
    for (ComparedRun& run : *side) {
      std::optional<ComparedRun> scaled = ScaledToWork(run, reference);
      if (!scaled) return NoCommonWork(run, reference);
      run = *std::move(scaled);
    }
  }
  return "";
}

std::string NoCommonWork(const ComparedRun& one, const ComparedRun& other) {
  return StrCat(one.name, " and ", other.name,
                " have no kernel in common by which to count the work in a window");
}

std::string DoubtAboutWindows(const Contest& contest, const Comparison& comparison,
                              const Thresholds& thresholds, bool is_series) {
  if (comparison.run->by_steps || comparison.change.verdict == Verdict::kSlower) return "";
  return comparison.run->rate ? DoubtAboutRate(comparison, thresholds)
                              : DoubtAboutWholeRuns(contest, comparison, thresholds, is_series);
}

}  // namespace purlin
