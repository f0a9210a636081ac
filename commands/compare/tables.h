// Comparisons as the tables of a report (docs/regressions.md).
#pragma once

#include "analysis/compare/compare.h"
#include "commands/compare/kernel_tables.h"
#include "report/report.h"

namespace purlin {

// `kernels` has had every comparison of `result`.
absl::Status AddComparisonTables(const ComparisonResult& result, KernelTables kernels,
                                 Report& report);

}  // namespace purlin
