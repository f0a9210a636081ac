#include "report/row_writer.h"

#include <optional>

namespace purlin {

RowWriter& RowWriter::Next() {
  row_.clear();
  if (report_ == nullptr) return *this;
  if (table_ == nullptr) table_ = &report_->tables.emplace_back(std::move(unadded_));
  table_->rows.emplace_back(table_->columns.size());
  next_column_ = 0;
  return *this;
}

RowWriter& RowWriter::Keep(std::initializer_list<std::string_view> pieces, Cell cell) {
  std::string column;
  if (table_ != nullptr || columns_ != nullptr) {
    for (const std::string_view piece : pieces) column += piece;
  }
  return Keep(column, std::move(cell));
}

// A new column goes after the one that was named last.
RowWriter& RowWriter::Place(std::string_view column, Cell cell, Style style, bool shown) {
  std::vector<Column>& columns = table_->columns;
  size_t at = next_column_;
  if (at == columns.size() || columns[at].name != column) {
    if (const std::optional<size_t> found = table_->FindColumn(column)) {
      at = *found;
    } else {
      columns.insert(columns.begin() + at, {std::string(column), style, !shown});
      for (Row& earlier : table_->rows) earlier.emplace(earlier.begin() + at);
    }
  }
  row()[at] = std::move(cell);
  next_column_ = at + 1;
  return *this;
}

}  // namespace purlin
