// A block of lines of a file with one row for each launch. It is a Batch of csv_blocks.h.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "ingest/formats/csv/counter_cells.h"
#include "ingest/formats/csv/csv_blocks.h"
#include "ingest/formats/csv/row_layout.h"

namespace purlin {

class RowBatch {
 public:
  explicit RowBatch(const RowLayout& layout);

  LineBlock& block() { return block_; }
  BlockTally Parse(bool cut);

  struct Row {
    LaunchRow launch;
    int64_t headers_before;
  };
  std::span<const Row> rows() const { return rows_; }
  BatchTexts& texts() { return texts_; }
  CounterCells TakeCells() { return std::move(cells_); }

 private:
  void ParseLine(const BlockLine& line, bool cut);
  bool SplitQuickly(std::string_view line);
  void ParseValues();

  const RowLayout& layout_;
  RowSplitter splitter_;
  LineBlock block_;
  CsvFields fields_;
  std::vector<uint32_t> field_ends_;
  std::vector<uint32_t> unusual_;  // counters of a stretch that are no plain whole numbers

  std::vector<Row> rows_;
  BatchTexts texts_;
  CounterCells cells_;
  BlockTally tally_;
};

}  // namespace purlin
