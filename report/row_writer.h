// Fills a table by naming each cell, so that the columns and the cells cannot drift apart. A column
// is made when it is first named, and the table with its first row. A row may leave cells out.
//
//   RowWriter rows(report, "GEMM", "Matrix Products");
//   for (const Gemm& gemm : gemms) rows.Next().Show("name", gemm.name).Keep("param: M", gemm.m);
//
// AddStreamedTable, below, does the same for a table that has a row for each launch.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/record_stream.h"
#include "report/report.h"

namespace purlin {

inline Cell TextOrNull(std::string_view text) { return text.empty() ? Cell() : Cell(text); }

class RowWriter {
 public:
  RowWriter(Report& report, std::string id, std::string title)
      : report_(&report), unadded_{std::move(id), std::move(title)} {}
  // Writes one row() that is in no table, and looks no name up. Its columns are appended to
  // `columns`, unless that is null.
  explicit RowWriter(std::vector<Column>* columns = nullptr) : columns_(columns) {}

  // For its note and the like. What is set before the first row stays.
  Table& table() { return table_ != nullptr ? *table_ : unadded_; }
  int64_t size() { return std::ssize(table().rows); }
  Row& row() { return table_ != nullptr ? table_->rows.back() : row_; }

  // Begins a row.
  RowWriter& Next();
  RowWriter& Show(std::string_view column, Cell cell, Style style = Style::kPlain,
                  bool shown = true) {
    if (table_ != nullptr) return Place(column, std::move(cell), style, shown);
    if (columns_ != nullptr) columns_->push_back({std::string(column), style, !shown});
    row_.push_back(std::move(cell));
    return *this;
  }
  RowWriter& ShowTime(std::string_view column, double nanoseconds) {
    return Show(column, WholeIfExact(nanoseconds), Style::kNanoseconds);
  }
  // For scripts, and hidden from people.
  RowWriter& Keep(std::string_view column, Cell cell) {
    return Show(column, std::move(cell), Style::kPlain, false);
  }
  // Keep({"AI_", level, "_TOT"}, x): the pieces are joined only where the name is needed.
  RowWriter& Keep(std::initializer_list<std::string_view> pieces, Cell cell);

 private:
  RowWriter& Place(std::string_view column, Cell cell, Style style, bool shown);

  Report* report_ = nullptr;
  Table unadded_;
  Table* table_ = nullptr;
  size_t next_column_ = 0;

  std::vector<Column>* columns_ = nullptr;
  Row row_;
};

// Adds a table whose rows are made on demand. `write(record, row)` must name the same cells in the
// same order for every record, and own what it reads. It is called on `sample` for the columns.
template <typename Record, typename Write>
Table& AddStreamedTable(Report& report, std::string id, std::string title,
                        RecordStream<Record> records, const Record& sample, Write write) {
  Table& table = report.AddTable(std::move(id), std::move(title), {});
  RowWriter heads(&table.columns);
  write(sample, heads);
  table.stream = [records = std::move(records), write = std::move(write)](const RowSink& sink) {
    RowWriter writer;
    return records([&](const Record& record) {
      write(record, writer.Next());
      return sink(writer.row());
    });
  };
  return table;
}

}  // namespace purlin
