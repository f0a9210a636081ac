// A column of integers with few distinct values, such as streams, held in two bytes a row.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "shard/shard.h"

namespace purlin {

class CompactColumn {
 public:
  // All null if the table has no such column.
  static absl::StatusOr<CompactColumn> Read(const ShardTable& table, std::string_view name);

  int64_t operator[](size_t row) const { return values_[codes_.empty() ? row : codes_[row]]; }

 private:
  std::vector<uint16_t> codes_;  // empty if there are too many values, which are then held by row
  std::vector<int64_t> values_;
};

}  // namespace purlin
