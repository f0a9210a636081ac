// The rows of a profiler's CSV file, one to a line. Damaged lines are counted and passed over.
//
//   CsvRows rows(*stream, header, name_column, *shard.info().mutable_skips());
//   while (rows.Next()) {
//     if (!Use(rows.fields())) rows.Reject();
//   }
//   RETURN_IF_ERROR(rows.status());
#pragma once

#include <string_view>
#include <vector>

#include "base/csv.h"
#include "base/line_reader.h"
#include "shard/skips.h"

namespace purlin {

using CsvFields = std::vector<std::string_view>;

enum class RowKind {
  kWhole,
  kRecovered,
  kBlank,
  kHeader,       // the file's own, again
  kOtherHeader,  // the rows after it have other columns, so reading stops
  kMalformed,
  kOverlong,
};

// rocprofv3 does not escape quotes, so a line may be legal CSV only on both sides of its one free
// text, the name. `header` must outlive this.
class RowSplitter {
 public:
  RowSplitter(const CsvHeader& header, size_t name_column);

  // A whole or recovered row has a field for each column, valid until the next call.
  RowKind Split(std::string_view line, CsvFields& fields);

 private:
  RowKind KindOfHeader(const CsvFields& fields) const;
  bool SplitAroundName(std::string_view line, CsvFields& fields);

  const CsvHeader& header_;
  size_t name_column_;
  size_t named_columns_;  // a spreadsheet may add empty ones at the end
  CsvSplitter splitter_;
};

// Counts a line that is recovered or of no use. A malformed last line is a cut file.
void CountRow(RowKind kind, int64_t line, bool unterminated, Skips& skips);

// Spreadsheets drop the rows past their limit. `lines` are those of a whole file.
void CountCutBySpreadsheet(int64_t lines, Skips& skips);

// Adds the skips of a block of lines that follows `lines_before` others.
void AddSkipsOfBlock(const Skips& of_block, int64_t lines_before, Skips& skips);

// Whether a last line without a line break lost its end, as far as its text shows. `head` is the
// start of its file.
bool LostItsEnd(std::string_view line, std::string_view head, const CsvHeader& header);

class CsvRows {
 public:
  CsvRows(ByteStream& stream, const CsvHeader& header, size_t name_column, Skips& skips)
      : stream_(stream),
        lines_(stream),
        header_line_(header.line),
        splitter_(header, name_column),
        skips_(skips) {}

  // Moves to the next row. False at the end.
  bool Next();

  // Counts the current row as malformed.
  void Reject() { CountRow(RowKind::kMalformed, line(), unterminated(), skips_); }

  const CsvFields& fields() const { return fields_; }
  int64_t line() const { return lines_.number(); }
  // Whether the file ends within this line, so that its last field may be cut short.
  bool unterminated() const { return lines_.unterminated(); }
  const absl::Status& status() const { return lines_.status(); }

 private:
  ByteStream& stream_;
  LineReader lines_;
  int64_t header_line_;
  RowSplitter splitter_;
  Skips& skips_;
  CsvFields fields_;
};

}  // namespace purlin
