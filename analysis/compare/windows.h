// Why a run that was not found slower may be slower all the same.
//
// A window is a recording that the clock cut from a longer run. Two windows of 45 ms take the same
// time even if the second holds a quarter fewer iterations. So runs that nobody marked as windows
// are also compared by their rate of work (work_rate.h), and a slowdown that shows only in that way
// is a doubt. For known windows, the doubt is whether the work in them could be counted.
#pragma once

#include <optional>

#include "analysis/compare/baseline.h"
#include "analysis/compare/comparison.h"

namespace purlin {

// `comparison` is of a candidate of `inputs` with their baseline.
std::optional<WindowDoubt> DoubtAboutWindows(const ComparisonInputs& inputs,
                                             const Comparison& comparison,
                                             const Thresholds& thresholds);

}  // namespace purlin
