#include "report/merged_table.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/strings.h"

namespace purlin {

std::string SourceMark(size_t source, std::string_view gap) {
  return source == 0 ? "" : StrCat(gap, "#", source + 1);
}

double PercentChange(double before, double after) {
  if (before == after) return 0;
  return before == 0 ? kNullDouble : 100 * (after - before) / std::abs(before);
}

void MergedTable::AddRow(size_t source, const std::string& key, const Table& table,
                         const Row& row) {
  if (tables_[source] == nullptr) tables_[source] = &table;
  const auto [entry, added] = positions_.try_emplace(key, rows_.size());
  if (added) rows_.emplace_back(tables_.size());
  rows_[entry->second][source] = {&table, &row};
}

bool MergedTable::AnyHasText(const Column& column) const {
  const auto has_text = [&](const Version& version) { return version.At(column).is_text(); };
  return std::ranges::any_of(
      rows_, [&](const Versions& row) { return std::ranges::any_of(row, has_text); });
}

bool MergedTable::AnyShows(const Column& column) const {
  return std::ranges::any_of(tables_, [&](const Table* table) {
    const auto found = table == nullptr ? std::nullopt : table->FindColumn(column.name);
    return found && !table->columns[*found].hidden;
  });
}

void MergedTable::AddColumn(Column column, const std::function<Cell(const Versions&)>& cell_of) {
  merged_.columns.push_back(std::move(column));
  merged_.rows.resize(rows_.size());
  for (size_t i = 0; i < rows_.size(); ++i) merged_.rows[i].push_back(cell_of(rows_[i]));
}

void MergedTable::AddShared(const Column& column) {
  AddColumn(column, [&](const Versions& row) {
    return std::ranges::find_if(row, [](const Version& version) { return version.row; })
        ->At(column);
  });
}

void MergedTable::AddOfSource(const Column& column, size_t source) {
  AddColumn({column.name + SourceMark(source), column.style, column.hidden},
            [&](const Versions& row) { return row[source].At(column); });
}

void MergedTable::AddChanges(const Column& column, size_t source, bool is_main) {
  const std::string prefix = is_main ? "" : column.name + " ";
  // With two sources it is plain whose change is meant.
  const std::string mark = tables_.size() > 2 ? SourceMark(source) : "";
  AddColumn({StrCat(prefix, "Change(%)", mark), Style::kPlain, column.hidden},
            [&](const Versions& row) {
              return PercentChange(row[0].At(column).number(), row[source].At(column).number());
            });
  AddColumn({StrCat(prefix, "Abs Diff", mark), Style::kPlain, column.hidden || !is_main},
            [&](const Versions& row) {
              return row[source].At(column).number() - row[0].At(column).number();
            });
}

Table MergedTable::Finish(std::string id, std::string title) && {
  merged_.id = std::move(id);
  merged_.title = std::move(title);
  for (size_t source = 0; source < tables_.size(); ++source) {
    const Table* table = tables_[source];
    if (table == nullptr || table->hidden) continue;
    merged_.hidden = false;
    if (!table->note.empty()) StrAppend(&merged_.note, "#", source + 1, ": ", table->note, "\n");
  }
  return std::move(merged_);
}

}  // namespace purlin
