#include "ingest/formats/csv/counter_groups.h"

#include <algorithm>
#include <array>

#include "base/parallel.h"

namespace purlin {
namespace {

// A group ends early where rows are very wide, so that its cells take at most 32 MiB.
constexpr size_t kMaxCellsInGroup = 8 << 20;
// One thread encodes this many columns at a time. They stay in its L2 cache.
constexpr size_t kColumnsAtOnce = 32;
// Columns that lie a power of two apart would compete for the same lines of the L1 cache.
constexpr size_t kColumnStride = kRowsPerGroup + 16;

}  // namespace

CounterGroups::CounterGroups(size_t counters)
    : counters_(counters),
      group_rows_(std::min(kRowsPerGroup, kMaxCellsInGroup / std::max<size_t>(counters, 1))) {}

void CounterGroups::Add(CounterCells cells) {
  if (cells.rows() == 0) return;
  const CounterCells& block = blocks_.emplace_back(std::move(cells));
  for (size_t row = 0; row < block.rows(); ++row) rows_.push_back({block.Row(row), &block});
}

EncodedGroup CounterGroups::Encode(std::span<const Row> rows, size_t first_counter,
                                   size_t counters) const {
  constexpr size_t kRowsAhead = 16;
  constexpr size_t kRowsAtOnce = 4;
  const auto columns = std::make_unique_for_overwrite<int32_t[]>(kColumnsAtOnce * kColumnStride);
  for (size_t row = 0; row < rows.size(); row += kRowsAtOnce) {
    std::array<const int32_t*, kRowsAtOnce> cells;
    for (size_t i = 0; i < kRowsAtOnce; ++i) {
      cells[i] = rows[std::min(row + i, rows.size() - 1)].cells + first_counter;
      const int32_t* const ahead =
          rows[std::min(row + i + kRowsAhead, rows.size() - 1)].cells + first_counter;
      for (const size_t at : {size_t{0}, counters / 2, counters - 1})
        __builtin_prefetch(ahead + at);
    }
    for (size_t column = 0; column < counters; ++column) {
      const std::array some = {cells[0][column], cells[1][column], cells[2][column],
                               cells[3][column]};
      std::ranges::copy(some, &columns[column * kColumnStride + row]);
    }
  }
  EncodedGroup group;
  for (size_t column = 0; column < counters; ++column) {
    const std::span<const int32_t> cells(&columns[column * kColumnStride], rows.size());
    int32_t others = 0;
    for (const int32_t cell : cells) others |= cell == CounterCells::kNull ? 0 : cell;
    if (others >= 0) {
      group.AddColumn(cells);
      continue;
    }
    std::vector<double> values(rows.size());
    for (size_t row = 0; row < rows.size(); ++row) values[row] = rows[row].block->Value(cells[row]);
    group.AddColumn<double>(values);
  }
  return group;
}

absl::Status CounterGroups::Write(TableWriter& table, bool only_full) {
  const size_t groups = (rows_.size() + (only_full ? 0 : group_rows_ - 1)) / group_rows_;
  const size_t slices = (counters_ + kColumnsAtOnce - 1) / kColumnsAtOnce;
  const size_t written = std::min(rows_.size(), groups * group_rows_);
  const auto encode = [&](size_t item) -> absl::StatusOr<EncodedGroup> {
    const size_t row = item / slices * group_rows_;
    const size_t counter = item % slices * kColumnsAtOnce;
    return Encode(std::span(rows_).subspan(row, std::min(group_rows_, written - row)), counter,
                  std::min(kColumnsAtOnce, counters_ - counter));
  };
  EncodedGroup group;
  const auto add = [&](size_t item, const EncodedGroup& slice) {
    group.AddColumns(slice);
    if (item % slices + 1 == slices) table.AddGroup(std::exchange(group, {}));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ParallelMap<EncodedGroup>(groups * slices, encode, add));
  rows_.erase(rows_.begin(), rows_.begin() + static_cast<ptrdiff_t>(written));
  while (!blocks_.empty() && (rows_.empty() || rows_.front().block != &blocks_.front())) {
    blocks_.pop_front();
  }
  return absl::OkStatus();
}

}  // namespace purlin
