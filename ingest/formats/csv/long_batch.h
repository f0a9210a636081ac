// A block of lines of a file with a row for each launch and counter. It is a Batch of
// csv_blocks.h.
//
// A launch's rows differ only in the counter's name and value, so most lines are compared with the
// one before instead of parsed.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/string_pool.h"
#include "ingest/formats/csv/csv_blocks.h"
#include "ingest/formats/csv/launch_columns.h"
#include "ingest/formats/format.h"

namespace purlin {

// `file` and `header` must outlive this.
class LongBatch {
 public:
  LongBatch(const InputFile& file, const CsvHeader& header);

  LineBlock& block() { return block_; }
  BlockTally Parse(bool cut);

  struct Value {
    uint32_t counter;  // into counters()
    double value;
  };
  // Neighbouring lines of one launch. Its values start where those of the one before end.
  struct Rows {
    LaunchRow launch;
    int64_t headers_before;
    size_t values_end;
  };
  std::span<const Rows> rows() const { return rows_; }
  std::span<const Value> values() const { return values_; }
  BatchTexts& texts() { return texts_; }
  // As the file spells them. It only grows from block to block.
  const StringPool& counters() const { return counters_; }
  // For whoever stores the batch: the file's id for each of those.
  std::vector<uint32_t>& counters_in_file() { return counters_in_file_; }

 private:
  // A counter's field as it is written, with its delimiter.
  struct Token {
    std::string text;
    uint32_t counter;
    uint32_t next;  // the token that followed it last time
  };

  // Returns how many lines it took.
  int64_t TakeRepeats(std::string_view& text);
  void TakeLine(std::string_view& text, bool cut);
  bool ReadRow(std::string_view line, bool unterminated);
  void Remember(std::string_view line, std::string_view with_break);

  const InputFile& file_;
  const CsvHeader& header_;
  const LaunchColumns columns_;
  const size_t name_column_;
  const size_t value_column_;
  RowSplitter splitter_;
  CsvFields fields_;
  LineBlock block_;

  std::vector<Rows> rows_;
  std::vector<Value> values_;
  BatchTexts texts_;
  StringPool counters_;
  std::vector<uint32_t> counters_in_file_;
  BlockTally tally_;

  // The latest line on both sides of its counter's name and value; `after_` has the line break.
  std::string_view before_;
  std::string_view after_;
  bool recovered_ = false;  // that line, and so its repeats
  uint32_t last_token_ = 0;
  std::vector<Token> tokens_;
  StringMap<uint32_t> token_ids_;
};

}  // namespace purlin
