// The rows of a sorted table that may be too many for memory.
//
// They are added in batches, each of which is sorted and put aside (base/scratch.h). Reading merges
// the batches, with a few rows of each in memory.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/scratch.h"
#include "report/report.h"

namespace purlin {

class SpilledRows {
 public:
  struct KeyedRow {
    std::pair<int, double> key;  // rows with equal keys keep the order in which they were added
    Row row;
  };

  explicit SpilledRows(std::shared_ptr<ScratchSpace> space)
      : blob_(std::make_shared<ScratchBlob>(std::move(space))) {}

  absl::Status AddBatch(std::vector<KeyedRow> rows);
  int64_t size() const { return rows_; }
  // As the table's stream if `streamed`, and otherwise as its rows.
  absl::Status MoveInto(Table& table, bool streamed) &&;

 private:
  std::shared_ptr<ScratchBlob> blob_;
  std::vector<uint64_t> batch_ends_;  // in the blob
  int64_t rows_ = 0;
};

}  // namespace purlin
