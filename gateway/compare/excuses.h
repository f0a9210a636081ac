// Differences that are real, but not a kernel's own. Each sets the verdict back to "same", and says
// why.
#pragma once

#include <span>

#include "gateway/compare/comparison.h"

namespace purlin {

// For a kernel whose change lies in a rank or a few. Also finds the comparison's slow ranks.
void ExcuseSlowRanks(std::span<const ComparedRun* const> baseline, Comparison& comparison);

// For a kernel that took over work from other kernels of the same operators and shapes.
void ExcuseMovedCost(Comparison& comparison);

}  // namespace purlin
