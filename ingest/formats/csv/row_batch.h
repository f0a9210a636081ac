// Up to one row group of a file with one row for each launch. One thread adds its lines, any thread
// parses them, and its buffers serve again for a later group.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ingest/formats/csv/counter_cells.h"
#include "ingest/formats/csv/row_layout.h"

namespace purlin {

class RowBatch {
 public:
  explicit RowBatch(const RowLayout& layout);

  void Clear(int64_t first_line);
  bool full() const;
  bool empty() const { return line_ends_.empty(); }
  void AddLine(std::string_view line);
  // The latest line ends the file without a line break; `cut` if the file is known to go on.
  void MarkUnterminated(bool cut);

  void Parse();

  struct Row {
    LaunchRow launch;
    int64_t headers_before;  // within the batch
  };
  std::span<const Row> rows() const { return rows_; }
  const CounterCells& cells() const { return cells_; }
  int64_t headers() const { return headers_; }
  // Whether it met another header, after which no line of the file counts.
  bool ends_table() const { return ends_table_; }
  const Skips& skips() const { return skips_; }

 private:
  void ParseLine(std::string_view line, int64_t number, bool unterminated);
  bool SplitQuickly(std::string_view line);
  void ParseValues(int64_t line);

  const RowLayout& layout_;
  RowSplitter row_splitter_;
  CsvSplitter field_splitter_;
  CsvFields fields_;
  std::vector<uint32_t> delimiters_;

  std::string text_;  // each line has a line feed after it
  std::vector<size_t> line_ends_;
  int64_t first_line_ = 0;
  bool unterminated_ = false;
  bool cut_ = false;

  std::vector<Row> rows_;
  std::deque<std::string> unescaped_;
  int64_t headers_ = 0;
  bool ends_table_ = false;
  Skips skips_;
  CounterCells cells_;
};

}  // namespace purlin
