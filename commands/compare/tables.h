// Comparisons as the tables of a report (docs/regressions.md).
#pragma once

#include "analysis/compare/compare.h"
#include "report/report.h"

namespace purlin {

void AddComparisonTables(const ComparisonResult& result, Report& report);

}  // namespace purlin
