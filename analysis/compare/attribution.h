// Differences that are real, but not a kernel's own.
//
// If one GPU of eight is throttled by 40%, every kernel's mean is 5% slower, though no kernel has
// changed. Likewise, a kernel takes longer per launch when it is fused with its neighbour, and
// seems to vanish when the tracer loses its records. Each such cause is tried in turn, and a kernel
// that one explains gets the verdict "same", with the cause in its `attribution`.
#pragma once

#include <span>
#include <vector>

#include "analysis/compare/comparison.h"

namespace purlin {

// Also finds the comparison's slow ranks. `baseline` holds the runs that were not left out.
void AttributeDifferences(std::span<const ComparedRun* const> baseline, Comparison& comparison);

// Whether a kernel does the same work in fewer, longer launches, or the reverse. The arguments are
// the logarithms of the changes of its time per launch and of its launches. Take UsualCountChange
// off the latter, since a change that all kernels share is only a longer or shorter run.
bool IsRegrouping(double time_log, double count_log);
double UsualCountChange(std::vector<double> count_logs);

}  // namespace purlin
