// Differences that are real, but not a kernel's own. Each sets the verdict back to "same", and says
// why.
#pragma once

#include <span>

#include "analysis/compare/comparison.h"

namespace purlin {

// For a kernel whose change lies in a rank or a few. Also finds the comparison's slow ranks.
void AttributeToSlowRanks(std::span<const ComparedRun* const> baseline, Comparison& comparison);

// For a kernel that took over work from other kernels of the same operators and shapes.
void AttributeToMovedWork(Comparison& comparison);

// For a copy or fill that is a kernel in one run and a copy or memset in the other.
void AttributeToTracerFiling(Comparison& comparison);

// For a kernel that is missing from a run whose tracer lost records.
void AttributeToLostRecords(std::span<const ComparedRun* const> baseline, Comparison& comparison);

// A kernel that does the same work in fewer, longer launches, or the reverse, has not changed.
void AttributeToRegrouping(Comparison& comparison);
// From the logarithms of the changes of its time per launch and of its launches. The latter is
// taken beyond the usual one among the kernels, which is only a longer or shorter run.
bool IsRegrouping(double time_log, double count_log);
double UsualCountChange(std::vector<double> count_logs);

}  // namespace purlin
