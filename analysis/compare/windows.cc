#include "analysis/compare/windows.h"

#include <algorithm>

#include "analysis/compare/noise.h"

namespace purlin {
namespace {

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

}  // namespace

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

}  // namespace purlin
