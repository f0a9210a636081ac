// What a reader of a comparison should be told first.
//
//   Slower: after takes 12% longer than before.
//   Kernel: flux takes 25% longer per launch.
//
// The verdict alone can mislead: "same" may only mean that the runs were too noisy or too short to
// tell, and the elapsed time of a GPU that is mostly idle measures the host. The headline tells
// these cases apart. Of the kernels, those stand out whose change is certain or costs noticeable
// time.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/compare/comparison.h"

namespace purlin {

struct Highlights {
  enum class Headline { kInDoubt, kMostlyIdle, kTooShort, kTooNoisy, kNoChange, kChanged };
  Headline headline = Headline::kNoChange;
  // These two are for kMostlyIdle.
  Change busy;  // of the GPU's busy time
  bool changed_on_host = false;

  std::vector<const KernelChange*> kernels;  // that stand out, by the time that they add or save
  int64_t minor_changes = 0;                 // other kernels that changed
  const KernelChange* costliest = nullptr;   // null unless the baseline has that kernel too
};

// The result points into `comparison`.
Highlights SummarizeComparison(const Comparison& comparison, const Thresholds& thresholds);

}  // namespace purlin
