// A block of lines of a file with one row for each launch. Any thread parses it, and its buffers
// serve again for a later block.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "ingest/formats/csv/counter_cells.h"
#include "ingest/formats/csv/row_layout.h"

namespace purlin {

class RowBatch {
 public:
  explicit RowBatch(const RowLayout& layout);

  LineBlock& block() { return block_; }
  // `cut` if the file is known to go on after an unterminated last line.
  void Parse(bool cut);

  struct Row {
    LaunchRow launch;
    int64_t headers_before;
  };
  std::span<const Row> rows() const { return rows_; }
  BatchTexts& texts() { return texts_; }
  CounterCells TakeCells() { return std::move(cells_); }

  // All three count within the block.
  int64_t lines() const { return lines_; }
  int64_t headers() const { return headers_; }
  const Skips& skips() const { return skips_; }
  // Whether it met another header, after which no line of the file counts.
  bool ends_table() const { return ends_table_; }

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
  int64_t lines_ = 0;
  int64_t headers_ = 0;
  bool ends_table_ = false;
  Skips skips_;
};

}  // namespace purlin
