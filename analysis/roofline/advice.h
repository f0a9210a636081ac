// What to try on a kernel. Each suggestion rests on something that was measured, and says what.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/roofline/measure.h"

namespace purlin {

// A shorter launch cannot keep any unit busy.
inline constexpr double kShortLaunchNs = 10'000;

// Whether fused multiply-adds on the vector ALUs take much of the kernel's computing time, while it
// gives nothing to matrix cores that would do them faster. Here and below, `model` is corrected.
bool LeavesMatrixCoresUnused(const KernelRoofline& kernel, const GpuModel& model);

// First what keeps the kernel below its roof, then what would raise the roof. `counters` names the
// kernel's mean counters.
std::vector<std::string> AdviceFor(const KernelRoofline& kernel, const GpuModel& model,
                                   std::span<const std::string> counters);

}  // namespace purlin
