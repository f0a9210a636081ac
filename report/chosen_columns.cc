#include "report/chosen_columns.h"

#include <optional>
#include <set>

#include "base/strings.h"

namespace purlin {

absl::Status KeepMetricColumns(const std::vector<std::string>& numbers, Report& report) {
  std::set<size_t> kept;
  for (const std::string& text : numbers) {
    const int64_t index = ParseInt(text).value_or(-1);
    if (index < 0)
      return InvalidArgument("--cols takes column numbers, where 0 is Metric, not '%s'", text);
    kept.insert(index + 1);  // Metric_ID is not counted
  }
  for (Table& table : report.tables) {
    // Only tables of metrics have this column, and the catalogue's own end before it or the spread.
    const std::optional<size_t> estimated = table.FindColumn("Estimated");
    if (kept.empty() || !estimated) continue;
    const size_t end = table.FindColumn("Rank Min").value_or(*estimated);
    for (size_t i = 1; i < end; ++i) table.columns[i].hidden = !kept.contains(i);
  }
  return absl::OkStatus();
}

absl::Status IncludeColumns(const std::vector<std::string>& names, Report& report) {
  for (const std::string& wanted : names) {
    std::set<std::string> hidden;
    bool found = false;
    for (Table& table : report.tables) {
      for (Column& column : table.columns) {
        const std::string name = column.name.substr(0, column.name.rfind(" #"));
        if (column.hidden && !table.hidden) hidden.insert(name);
        if (!EqualsIgnoringCase(name, wanted)) continue;
        column.hidden = false;
        found = true;
      }
    }
    // A report without metrics has no descriptions, and scripts pass the flag all the same.
    if (!found && !EqualsIgnoringCase(wanted, "Description")) {
      return InvalidArgument("--include-cols: no table has a column '%s'; the hidden ones are %s",
                             wanted,
                             Join(std::vector<std::string>(hidden.begin(), hidden.end()), ", "));
    }
  }
  return absl::OkStatus();
}

void RenameKernels(const std::function<std::string(const std::string&)>& rename, Report& report) {
  for (Table& table : report.tables) {
    const std::optional<size_t> column = table.FindColumn("Kernel_Name");
    if (!column) continue;
    const auto replace = [rename, column = *column](Row& row, StringMap<std::string>& known) {
      if (!row[column].is_text()) return;
      const auto [entry, added] = known.try_emplace(row[column].text());
      if (added) entry->second = rename(entry->first);
      row[column] = entry->second;
    };
    StringMap<std::string> known;
    for (Row& row : table.rows) replace(row, known);
    if (!table.stream) continue;
    table.stream = [replace, stream = std::move(table.stream)](const RowSink& sink) {
      StringMap<std::string> seen;
      return stream([&](Row row) {
        replace(row, seen);
        return sink(row);
      });
    };
  }
}

}  // namespace purlin
