// Comparisons as the tables of a report (docs/regressions.md).
#pragma once

#include <span>

#include "analysis/compare/comparison.h"
#include "report/report.h"

namespace purlin {

// One comparison for each run that was set against the baseline.
void AddComparisonTables(std::span<const Comparison> comparisons, const std::string& baseline,
                         Report& report);

}  // namespace purlin
