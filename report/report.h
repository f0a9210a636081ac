// What every analysis returns, and every output format draws from: tables and warnings.
//
//   Table& table = report.AddTable("0.1", "Top Kernels", {{"Kernel_Name", Style::kName},
//   {"Count"}}); table.rows.push_back({name, count});
//
// Table ids and column names are promises: add to them, never rename or remove one.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/numbers.h"
#include "base/status.h"

namespace purlin {

// One value. NaN, the infinities, kNullInt and an empty optional all become null.
class Cell {
 public:
  using Value = std::variant<std::monostate, bool, int64_t, double, std::string>;

  // NOLINTBEGIN(google-explicit-constructor): rows are written as lists of plain values.
  Cell() = default;
  Cell(std::nullopt_t /*null*/) {}
  Cell(bool value) : value_(value) {}
  template <std::integral Integer>
  Cell(Integer value) {
    if (static_cast<int64_t>(value) != kNullInt) value_ = static_cast<int64_t>(value);
  }
  Cell(double value) {
    if (std::isfinite(value)) value_ = value;
  }
  Cell(std::string value) : value_(std::move(value)) {}
  Cell(std::string_view value) : value_(std::string(value)) {}
  Cell(const char* value) : value_(std::string(value)) {}
  template <typename T>
  Cell(const std::optional<T>& value) : Cell(value ? Cell(*value) : Cell()) {}
  // NOLINTEND(google-explicit-constructor)

  const Value& value() const { return value_; }
  bool is_null() const { return value_.index() == 0; }
  bool is_text() const { return std::holds_alternative<std::string>(value_); }
  double number() const;            // NaN unless the cell is a number
  const std::string& text() const;  // empty unless the cell is text

  bool operator==(const Cell&) const = default;

 private:
  Value value_;
};

// A total that stays an integer unless a bundle's weights have given it a fraction.
Cell WholeIfExact(double value);

using Row = std::vector<Cell>;

// How people see a column. JSON and CSV always hold the plain values. Frozen: the numbers are sent.
enum class Style {
  kPlain = 0,
  kName = 1,           // a kernel's name: shortened to fit, so that names stay distinct
  kPercentOfPeak = 2,  // yellow above 50, red above 90
  kChange = 3,         // signed; red when positive, green when negative
  kNanoseconds = 4,    // shown in a unit that suits the size
  kIdentifier = 5,     // a number without digit grouping
  kProse = 6,          // text that wraps instead of being cut
};

struct Column {
  std::string name;
  Style style = Style::kPlain;
  bool hidden = false;  // from people; JSON and CSV still have it
};

// Takes one row; false asks for no more.
using RowSink = std::function<bool(const Row&)>;

inline constexpr int64_t kAllRows = -1;

struct Table {
  std::string id;
  std::string title;
  std::vector<Column> columns;
  std::vector<Row> rows;  // each with a cell for every column

  // For a row per launch: makes the rows on demand, in place of `rows`. It may be called more than
  // once, and must own what it reads.
  std::function<absl::Status(const RowSink&)> stream;
  int64_t total_rows = kAllRows;  // if `rows` is only a page, or `stream` is set and it is known

  // The rest is for people only.
  bool hidden = false;
  int64_t shown_rows = kAllRows;
  std::string note;  // printed below the table
  // Names a drawing in report/views.h, to use in place of a grid. "prose" prints each row
  // as a paragraph: the first column is its heading and the second its text.
  std::string view;

  std::optional<size_t> FindColumn(std::string_view name) const;
  // The cell of a row in a named column; null if there is no such column.
  const Cell& At(const Row& row, std::string_view column) const;
  absl::Status ForEachRow(const RowSink& sink) const;
};

// A file that is not a table, such as a trace for Perfetto. The client decides where it goes.
struct Attachment {
  std::string name;
  std::function<absl::Status(const std::function<absl::Status(std::string_view)>&)> stream;
};

struct Report {
  std::deque<Table> tables;           // references stay valid as tables are added
  std::vector<std::string> warnings;  // only problems with the input
  std::vector<Attachment> attachments;
  int exit_status = 0;  // for `check`

  Table& AddTable(std::string id, std::string title, std::vector<Column> columns);
  const Table* FindTable(std::string_view id) const;
  Table* FindTable(std::string_view id);
};

// Turns each streamed table into the rows from `offset`, at most `limit` of them.
absl::Status KeepPage(Report& report, int64_t offset, int64_t limit);

}  // namespace purlin
