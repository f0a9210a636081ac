// Reads several columns of integers a row group at a time, which keeps them in the cache.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "shard/shard.h"

namespace purlin {

// Fills one of `columns` for each of `names`, with nulls if the table lacks it.
inline absl::Status ReadColumnsOfGroup(const ShardTable& table, size_t group,
                                       std::span<const std::string_view> names,
                                       std::span<std::vector<int64_t>> columns) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (const std::optional<size_t> column = table.FindColumn(names[i])) {
      columns[i].resize(table.group_rows(group));
      RETURN_IF_ERROR(table.ReadGroup(group, *column, columns[i]));
    } else {
      columns[i].assign(table.group_rows(group), kNullInt);
    }
  }
  return absl::OkStatus();
}

}  // namespace purlin
