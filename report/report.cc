#include "report/report.h"

#include <algorithm>

namespace purlin {

double Cell::number() const {
  if (const auto* integer = std::get_if<int64_t>(&value_)) return static_cast<double>(*integer);
  if (const auto* real = std::get_if<double>(&value_)) return *real;
  return kNullDouble;
}

const std::string& Cell::text() const {
  static const std::string none;
  const auto* text = std::get_if<std::string>(&value_);
  return text != nullptr ? *text : none;
}

Cell WholeIfExact(double value) {
  if (value == std::floor(value) && std::abs(value) < 0x1p63) return static_cast<int64_t>(value);
  return value;
}

std::optional<size_t> Table::FindColumn(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &Column::name);
  if (found == columns.end()) return std::nullopt;
  return found - columns.begin();
}

const Cell& Table::At(const Row& row, std::string_view column) const {
  static const Cell null;
  const std::optional<size_t> index = FindColumn(column);
  return index && *index < row.size() ? row[*index] : null;
}

absl::Status Table::ForEachRow(const RowSink& sink) const {
  if (stream) return stream(sink);
  for (const Row& row : rows) {
    if (!sink(row)) break;
  }
  return absl::OkStatus();
}

Table& Report::AddTable(std::string id, std::string title, std::vector<Column> columns) {
  return tables.emplace_back(
      Table{.id = std::move(id), .title = std::move(title), .columns = std::move(columns)});
}

const Table* Report::FindTable(std::string_view id) const {
  const auto found = std::ranges::find(tables, id, &Table::id);
  return found == tables.end() ? nullptr : &*found;
}

Table* Report::FindTable(std::string_view id) {
  return const_cast<Table*>(std::as_const(*this).FindTable(id));
}

absl::Status KeepPage(Report& report, int64_t offset, int64_t limit) {
  for (Table& table : report.tables) {
    if (!table.stream) continue;
    int64_t seen = 0;
    const auto keep = [&](const Row& row) {
      if (seen++ >= offset) table.rows.push_back(row);
      return limit == kAllRows || std::ssize(table.rows) < limit;
    };
    if (limit != 0) RETURN_IF_ERROR(table.stream(keep));
    table.stream = nullptr;
  }
  return absl::OkStatus();
}

}  // namespace purlin
