// The kernels whose metrics are wanted, and table 0.1 with a mark beside them.
#pragma once

#include "analysis/kernels/survey.h"

namespace purlin {

// Those that --kernel picks and, with an operator filter, that its operators launch.
absl::StatusOr<LaunchChoice> ChooseKernels(const Survey& survey, const Flags& flags);

// Times are always given in nanoseconds. With --time-unit, people see further columns instead.
Table& AddKernelTable(const TopKernels& top, const LaunchChoice& choice, const Flags& flags,
                      int64_t shown_rows, Report& report);

}  // namespace purlin
