// Several sources' analyses as one report. The first is the baseline. Metrics are paired by their
// stable names, so the sources may come from different GPUs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/report.h"

namespace purlin {

struct ComparedSource {
  std::string name;
  std::string filters;
  Report report;
};

// Columns and tables of the second source end in "#2", and so on. People see each table's main
// column, or with `all_columns` those that the sources' own tables show.
Report SideBySide(std::vector<ComparedSource> sources, bool all_columns);

// Adds `differences_summary` and `differences`: what most sets each source apart from the first.
// Metrics come from the tables of `model` (see ModelOfTable), if there is one.
void AddLargestDifferences(const std::vector<ComparedSource>& sources,
                           const std::optional<std::string>& model, Report& report);

// In percent of `before`; NaN from 0 to anything else.
double PercentChange(double before, double after);

}  // namespace purlin
