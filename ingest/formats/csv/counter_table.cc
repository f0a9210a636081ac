#include "ingest/formats/csv/counter_table.h"

#include <algorithm>

#include "ingest/formats/format.h"
#include "shard/shard_schema.h"

namespace purlin {

absl::Status CheckCounterCells(size_t launches, size_t counters, size_t values) {
  // A small file with a new counter in every row would otherwise take gigabytes. Tables of up to
  // 128 MiB are always allowed.
  constexpr size_t kFreeCells = 16 << 20;
  // A run that takes turns among N sets of counters fills one cell in N. The value is a
  // judgement: several times the sets that a full profile needs.
  constexpr size_t kMaxCellsPerValue = 200;
  RETURN_IF_ERROR(CheckCounterCount(counters));
  if (launches * counters <= kFreeCells + kMaxCellsPerValue * values) return absl::OkStatus();
  return InvalidArgument(
      "it names %d counters, but its launches have fewer than 1 in %d each, which is the limit",
      counters, kMaxCellsPerValue);
}

void CounterTable::Grow(size_t row, uint32_t counter) {
  if (counter >= columns_.size()) columns_.resize(counter + 1);
  // Growing a little ahead keeps this call rare, and wastes at most 2 KiB for each counter.
  constexpr size_t kMaxRowsAhead = 256;
  columns_[counter].resize(row + 1 + std::min(row, kMaxRowsAhead), kNullDouble);
}

void CounterTable::Write(const StringPool& names, size_t rows, ShardWriter& shard) {
  std::vector<ColumnSpec> specs;
  std::vector<std::span<const double>> columns;
  for (size_t counter = 0; counter < columns_.size(); ++counter) {
    if (columns_[counter].empty() || names[counter].empty()) continue;
    columns_[counter].resize(rows, kNullDouble);
    specs.push_back({names[counter], ColumnType::kNumber});
    columns.emplace_back(columns_[counter]);
  }
  if (specs.empty()) return;
  TableWriter& table = shard.AddTable(schema::kCounters, specs);
  for (size_t first = 0; first < rows; first += kRowsPerGroup) {
    EncodedGroup group;
    for (const std::span<const double> column : columns) {
      group.AddColumn(column.subspan(first, std::min(kRowsPerGroup, rows - first)));
    }
    table.AddGroup(group);
  }
  columns_.clear();
}

}  // namespace purlin
