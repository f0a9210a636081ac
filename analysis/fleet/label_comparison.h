// Judges a series across a change of one label, such as an upgrade.
//
//   const LabelComparison upgrade = CompareLabels(series, {old_rocm, new_rocm});
//   // verdict = kSlower, basis = kElapsedTime, percent = 11, kernel = "flux(double*)"
//
// The runs with the old label are set against those with the new one by a t-test on logarithms
// (compare/noise.h). If the elapsed time changed beyond noise, it gives the verdict. Otherwise each
// kernel is tested, since a kernel is less noisy than the total, and those that changed give the
// verdict if most of their change goes one way.
#pragma once

#include <string>

#include "analysis/fleet/series.h"

namespace purlin {

struct LabelComparisonOptions {
  pb::Property old_label;
  pb::Property new_label;
};

struct LabelComparison {
  enum class Verdict { kSlower, kFaster, kWithinNoise, kTooFewRuns, kNotRun };
  enum class Basis { kNone, kElapsedTime, kKernels };

  const Series* series = nullptr;
  size_t runs_before = 0;
  size_t runs_after = 0;
  Verdict verdict = Verdict::kNotRun;
  Basis basis = Basis::kNone;
  double percent = kNullDouble;  // of the job's time: the figure on which the verdict rests
  double elapsed_percent = kNullDouble;
  const std::string* kernel = nullptr;  // that adds or saves the most, in the verdict's direction
  double kernel_percent = kNullDouble;
  // Empty unless both sides have runs, and their files name the GPU.
  std::string old_gpu;
  std::string new_gpu;
};

LabelComparison CompareLabels(const Series& series, const LabelComparisonOptions& options);

}  // namespace purlin
