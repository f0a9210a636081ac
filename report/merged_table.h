// Lays out tables of one kind, one from each of several sources, as one table. Rows are paired by
// a key that the caller gives, and columns by their names:
//
//   Metric    Avg   Avg #2   Change(%)
//   IPC      0.50     0.75          50
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "report/report.h"

namespace purlin {

// What follows the name of a table or column that belongs to a source, counted from 0.
std::string SourceMark(size_t source, std::string_view gap = " ");

// In percent of `before`; NaN from 0 to anything else.
double PercentChange(double before, double after);

// Add all rows, and then the columns. The sources' tables must outlive it.
class MergedTable {
 public:
  explicit MergedTable(size_t sources) : tables_(sources) {}

  void AddRow(size_t source, const std::string& key, const Table& table, const Row& row);

  bool AnyHasText(const Column& column) const;
  bool AnyShows(const Column& column) const;

  // One column, with each row's cell from the earliest source that has the row.
  void AddShared(const Column& column);
  // One source's column, with that source's mark.
  void AddOfSource(const Column& column, size_t source);
  // How a source's column differs from the first's. Those of the main column have short names.
  void AddChanges(const Column& column, size_t source, bool is_main);

  // It has the notes of the tables that are shown, and is hidden if none is.
  Table Finish(std::string id, std::string title) &&;

 private:
  struct Version {
    const Table* table = nullptr;
    const Row* row = nullptr;

    Cell At(const Column& column) const {
      return row == nullptr ? Cell() : table->At(*row, column.name);
    }
  };
  using Versions = std::vector<Version>;  // of one row, by source

  void AddColumn(Column column, const std::function<Cell(const Versions&)>& cell_of);

  std::vector<const Table*> tables_;  // null where a source lacks it
  std::map<std::string, size_t> positions_;
  std::vector<Versions> rows_;
  Table merged_ = {.hidden = true};
};

}  // namespace purlin
