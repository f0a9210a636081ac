// How the gateway reads the worker's tables of metrics: Metric_ID, a title, the catalogue's own
// columns, and then those that every such table has.
#pragma once

#include <string>
#include <string_view>

#include "base/strings.h"
#include "gpu/metrics/catalogue.h"
#include "report/report.h"

namespace purlin {

inline constexpr size_t kFirstMetricColumn = 2;

inline bool IsMetricTable(const Table& table) {
  return table.FindColumn("Metric_ID") == 0 && table.FindColumn("Name") &&
         table.FindColumn("Coverage(%)");
}

// "MI300X" for table "2.1@MI300X". Empty in a source that has only one GPU model.
inline std::string ModelOfTable(const Table& table) {
  const size_t at = table.id.find('@');
  return at == std::string::npos ? "" : table.id.substr(at + 1);
}

// One past the catalogue's own columns.
inline size_t EndOfMetricColumns(const Table& table) {
  return table.FindColumn("Rank Min")
      .value_or(table.FindColumn("Estimated").value_or(table.columns.size()));
}

// The column that stands for each row.
inline size_t MainMetricColumn(const Table& table) {
  for (const std::string_view head : kMainHeads) {
    if (const std::optional<size_t> column = table.FindColumn(head)) return *column;
  }
  return kFirstMetricColumn;
}

// What follows the name of a table or column that belongs to a source, counted from 0.
inline std::string SourceMark(size_t source, std::string_view gap = " ") {
  return source == 0 ? "" : StrCat(gap, "#", source + 1);
}

}  // namespace purlin
