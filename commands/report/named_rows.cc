#include "commands/report/named_rows.h"

#include "base/strings.h"

namespace purlin {

NamedRows& NamedRows::Next() {
  if (table_ == nullptr) table_ = &report_.tables.emplace_back(std::move(settings_));
  table_->rows.emplace_back(table_->columns.size());
  next_column_ = 0;
  return *this;
}

NamedRows& NamedRows::Set(std::string_view column, Cell cell, Style style, bool hidden) {
  std::vector<Column>& columns = table_->columns;
  size_t at = next_column_;
  if (at == columns.size() || columns[at].name != column) {
    if (const std::optional<size_t> found = table_->FindColumn(column)) {
      at = *found;
    } else {
      columns.insert(columns.begin() + at, {std::string(column), style, hidden});
      for (Row& row : table_->rows) row.emplace(row.begin() + at);
    }
  }
  table_->rows.back()[at] = std::move(cell);
  next_column_ = at + 1;
  return *this;
}

NamedRows& NamedRows::KeepStatistics(std::string_view name, const Statistics& statistics) {
  return Keep(StrCat(name, "_mean"), statistics.mean)
      .Keep(StrCat(name, "_median"), statistics.median)
      .Keep(StrCat(name, "_std"), statistics.deviation)
      .Keep(StrCat(name, "_min"), statistics.min)
      .Keep(StrCat(name, "_max"), statistics.max);
}

NamedRows& NamedRows::KeepShares(double part, double whole) {
  so_far_ += part;
  return Keep("Percentage (%)", 100 * part / whole)
      .Keep("Cumulative Percentage (%)", 100 * so_far_ / whole);
}

NamedRows& NamedRows::ShowSpread(const RankSpread& spread, int64_t ranks) {
  if (ranks < 2) return *this;
  return ShowTime("Rank_Min(ns)", spread.ranks < ranks ? 0 : spread.least)
      .ShowTime("Rank_Max(ns)", spread.most)
      .Show("Max_Rank", spread.most > 0 ? spread.rank_with_most : kNullInt, Style::kIdentifier);
}

}  // namespace purlin
