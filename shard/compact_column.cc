#include "shard/compact_column.h"

#include <absl/container/flat_hash_map.h>

#include "base/numbers.h"

namespace purlin {

absl::StatusOr<CompactColumn> CompactColumn::Read(const ShardTable& table, std::string_view name) {
  CompactColumn compact;
  compact.codes_.reserve(table.rows());
  absl::flat_hash_map<int64_t, uint16_t> codes;
  const std::optional<size_t> column = table.FindColumn(name);
  std::vector<int64_t> cells;
  for (size_t group = 0; group < table.groups(); ++group) {
    cells.assign(table.group_rows(group), kNullInt);
    if (column) RETURN_IF_ERROR(table.ReadGroup(group, *column, std::span(cells)));
    for (const int64_t cell : cells) {
      if (!compact.codes_.empty() && compact.values_[compact.codes_.back()] == cell) {
        compact.codes_.push_back(compact.codes_.back());
        continue;
      }
      if (codes.size() > UINT16_MAX) {
        CompactColumn by_row;
        ASSIGN_OR_RETURN(by_row.values_, table.ReadIntegers(name));
        return by_row;
      }
      const auto [entry, is_new] = codes.try_emplace(cell, codes.size());
      if (is_new) compact.values_.push_back(cell);
      compact.codes_.push_back(entry->second);
    }
  }
  return compact;
}

}  // namespace purlin
