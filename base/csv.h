// CSV as programs write it and as spreadsheets save it again.
//
//   ASSIGN_OR_RETURN(const CsvDocument sheet, ParseCsvDocument(text, {"m", "n", "k"}));
//   for (const CsvDocument::Row& row : sheet.rows) sheet.header.ParseInteger(row.fields[m]);
//
// Large files are read line by line instead: FindCsvHeader, LineReader, then CsvSplitter.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace purlin {

struct CsvHeader {
  std::vector<std::string> names;  // trimmed; UTF-8 for certain only in a CsvDocument
  char delimiter = ',';
  char decimal_mark = '.';     // 0 if the first rows do not show it, or disagree
  std::string doubtful_marks;  // then, those that could as well group thousands
  int64_t line = 1;            // counted from 1; a title may stand above the header

  // The first column with one of the names. Case, blanks, dashes and underscores are ignored.
  std::optional<size_t> Find(std::initializer_list<std::string_view> spellings) const;
  bool Has(std::string_view name) const { return Find({name}).has_value(); }

  // These accept digit grouping, and a decimal comma.
  // ParseInteger also accepts 12.0 and 1.2E+3, but no fraction. ParseNumber refuses 1.234 where
  // it could as well be a thousand.
  std::optional<double> ParseNumber(std::string_view field) const;
  std::optional<int64_t> ParseInteger(std::string_view field) const;

  // The field with a point for decimals and no grouping. `whole` settles 1.234 as a thousand.
  std::string PlainNumber(std::string_view field, bool whole) const;
};

// The first of the top lines of `text` that `accepts` as a header, under any usual delimiter.
std::optional<CsvHeader> FindCsvHeader(std::string_view text,
                                       const std::function<bool(const CsvHeader&)>& accepts);

// Splits lines into fields without allocating. Fields are valid until the next call, and as long as
// the line.
class CsvSplitter {
 public:
  explicit CsvSplitter(char delimiter) : delimiter_(delimiter) {}

  // False if the quotes are not legal CSV.
  bool Split(std::string_view line, std::vector<std::string_view>& fields);

  // Takes one field, and its delimiter if any, off the front of `rest`. Call Reset once a line.
  std::optional<std::string_view> TakeField(std::string_view& rest, bool& more);
  void Reset(size_t line_size);

 private:
  char delimiter_;
  std::string unescaped_;
  std::vector<uint32_t> ends_;
};

// Empty, or a program's word for no value, such as NaN.
bool IsUnstatedField(std::string_view field);

// Nothing but delimiters, quotes and blanks: how spreadsheets save an empty row.
bool IsBlankCsvLine(std::string_view line, char delimiter);

// A small file held whole. Quoted fields may span lines.
struct CsvDocument {
  struct Row {
    int64_t line;
    std::vector<std::string> fields;  // trimmed; as many as the header has
  };
  CsvHeader header;
  std::vector<Row> rows;     // without blank ones
  bool has_escaped = false;  // some bytes did not decode, and stand as escapes such as \xE9
};

// `bytes` may be UTF-16 or start with a byte-order mark. Errors name the line but not the file.
absl::StatusOr<CsvDocument> ParseCsvDocument(std::string_view bytes,
                                             const std::function<bool(const CsvHeader&)>& accepts);
absl::StatusOr<CsvDocument> ParseCsvDocument(std::string_view bytes,
                                             std::initializer_list<std::string_view> required);

}  // namespace purlin
