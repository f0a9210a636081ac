// Collects the rows of a wide file, and turns them into the columns of row groups on all cores.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "ingest/formats/csv/counter_cells.h"
#include "shard/shard_writer.h"

namespace purlin {

class CounterGroups {
 public:
  explicit CounterGroups(size_t counters);

  void Add(CounterCells cells);
  bool empty() const { return rows_.empty(); }
  // Writes the groups that are full, or else all that is left.
  absl::Status Write(TableWriter& table, bool only_full);

 private:
  struct Row {
    const int32_t* cells;
    const CounterCells* block;
  };

  EncodedGroup Encode(std::span<const Row> rows, size_t first_counter, size_t counters) const;

  size_t counters_;
  size_t group_rows_;
  std::deque<CounterCells> blocks_;
  std::vector<Row> rows_;  // those that wait
};

}  // namespace purlin
