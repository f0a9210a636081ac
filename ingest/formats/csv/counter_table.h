// Collects the counter values of a shard's launches in any order, and writes its counters table.
// Memory is eight bytes for each launch and counter.
#pragma once

#include <cstdint>
#include <vector>

#include "base/numbers.h"
#include "base/string_pool.h"
#include "shard/shard_writer.h"

namespace purlin {

// An error if such tables would be far larger than the `values` that a file has given for them.
absl::Status CheckCounterCells(size_t launches, size_t counters, size_t values);

class CounterTable {
 public:
  // NaN until it is set. The reference lasts until the next call.
  double& At(size_t row, uint32_t counter) {
    if (counter >= columns_.size() || row >= columns_[counter].size()) Grow(row, counter);
    return columns_[counter][row];
  }

  // Counters are ids in `names`. Those that were never asked for get no column.
  void Write(const StringPool& names, size_t rows, ShardWriter& shard);

 private:
  void Grow(size_t row, uint32_t counter);

  std::vector<std::vector<double>> columns_;
};

}  // namespace purlin
