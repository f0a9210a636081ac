// A block of lines of a file with a row for each launch and counter. Any thread parses it, and its
// buffers serve again for a later block.
//
// A launch's rows differ only in the counter's name and value, so most lines are compared with the
// one before instead of parsed.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/string_pool.h"
#include "ingest/formats/csv/launch_columns.h"
#include "ingest/formats/format.h"

namespace purlin {

// `file` and `header` must outlive this.
class LongBatch {
 public:
  LongBatch(const InputFile& file, const CsvHeader& header);

  LineBlock& block() { return block_; }
  // `cut` if the file is known to go on after an unterminated last line.
  void Parse(bool cut);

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

  // All three count within the block.
  int64_t lines() const { return lines_; }
  int64_t headers() const { return headers_; }
  const Skips& skips() const { return skips_; }
  // Whether it met another header, after which no line of the file counts.
  bool ends_table() const { return ends_table_; }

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
  int64_t lines_ = 0;
  int64_t headers_ = 0;
  bool ends_table_ = false;
  Skips skips_;

  // The latest line on both sides of its counter's name and value; `after_` has the line break.
  std::string_view before_;
  std::string_view after_;
  bool recovered_ = false;  // that line, and so its repeats
  uint32_t last_token_ = 0;
  std::vector<Token> tokens_;
  StringMap<uint32_t> token_ids_;
};

}  // namespace purlin
