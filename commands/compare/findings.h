// The first lines of a comparison: what changed, where and why, in sentences.
#pragma once

#include <string>
#include <vector>

#include "analysis/compare/compare.h"
#include "report/report.h"

namespace purlin {

// Adds rows of a heading and its text for the latest comparison of `result`. Those of the last
// candidate end with what holds for all.
void AddComparisonFindings(const ComparisonResult& result, const Thresholds& thresholds,
                           std::vector<Row>& rows);

// These give sentences without the last full stop. The reason is empty for a check that passed.
std::string DescribeDoubt(const ComparedRun& run, const WindowDoubt& doubt);
std::string ReasonForOutcome(const CheckResult& check, const Thresholds& thresholds);

}  // namespace purlin
