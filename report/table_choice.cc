#include "report/table_choice.h"

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "base/strings.h"

namespace purlin {

absl::Status KeepTables(std::span<const std::string> ids, Report& report) {
  std::deque<Table> kept;
  for (const std::string& id : ids) {
    const auto is_named = [&](const Table& table) { return EqualsIgnoringCase(table.id, id); };
    if (std::ranges::any_of(kept, is_named)) continue;
    const auto found = std::ranges::find_if(report.tables, is_named);
    if (found == report.tables.end()) {
      std::vector<std::string> known;
      known.reserve(report.tables.size());
      for (const Table& table : report.tables) known.push_back(table.id);
      return NotFound("this report has no table '%s'; it has %s", id, Join(known, ", "));
    }
    Table& table = kept.emplace_back(*found);
    table.hidden = false;
    table.shown_rows = kAllRows;
  }
  report.tables = std::move(kept);
  return absl::OkStatus();
}

}  // namespace purlin
