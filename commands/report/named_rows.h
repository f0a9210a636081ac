// Fills a table whose columns are many, or differ from row to row, by naming each cell. A column
// is made when it is first named, and the table with its first row.
//
//   NamedRows rows(report, "GEMM", "Matrix products");
//   rows.Next().Show("name", name).Keep("param: M", m);
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "analysis/operators/statistics.h"
#include "report/report.h"

namespace purlin {

// What TraceLens' columns call MB.
inline constexpr double kMebibyte = 1 << 20;

class NamedRows {
 public:
  NamedRows(Report& report, std::string id, std::string title)
      : report_(report), settings_{std::move(id), std::move(title)} {}

  // For its note and the like. What is set before the first row stays.
  Table& table() { return table_ != nullptr ? *table_ : settings_; }
  int64_t size() { return std::ssize(table().rows); }

  NamedRows& Next();
  NamedRows& Show(std::string_view column, Cell cell, Style style = Style::kPlain) {
    return Set(column, std::move(cell), style, false);
  }
  NamedRows& ShowTime(std::string_view column, double nanoseconds) {
    return Show(column, WholeIfExact(nanoseconds), Style::kNanoseconds);
  }
  // For scripts, and hidden from people.
  NamedRows& Keep(std::string_view column, Cell cell) {
    return Set(column, std::move(cell), Style::kPlain, true);
  }
  // NAME_mean, _median, _std, _min and _max.
  NamedRows& KeepStatistics(std::string_view name, const Statistics& statistics);
  // The share of `whole` that this row has, and that all rows have so far, under TraceLens' names.
  NamedRows& KeepShares(double part, double whole);
  // The least and the most that a rank has, and which has the most.
  NamedRows& ShowSpread(const RankSpread& spread, int64_t ranks);

 private:
  NamedRows& Set(std::string_view column, Cell cell, Style style, bool hidden);

  Report& report_;
  Table settings_;
  Table* table_ = nullptr;
  size_t next_column_ = 0;
  double so_far_ = 0;
};

}  // namespace purlin
