#include "ingest/formats/csv/csv_rows.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/strings.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool IsQuoted(std::string_view text) {
  return text.size() >= 2 && text.front() == '"' && text.back() == '"';
}

std::string_view Unquoted(std::string_view text) {
  text = Trim(text);
  return IsQuoted(text) ? text.substr(1, text.size() - 2) : text;
}

// Where two records landed on one line, the second one's numbers lead up to its quoted name.
bool HoldsAnotherRecord(std::string_view name, char delimiter) {
  // A record has several ids before its name, while a real name rarely has three bare numbers in a
  // row before a quote. The value is a judgement.
  constexpr int kMinNumbers = 3;
  int numbers = 0;
  for (const std::string_view piece : Split(name, delimiter)) {
    if (numbers >= kMinNumbers && piece.starts_with('"')) return true;
    numbers = ParseInt(piece) ? numbers + 1 : 0;
  }
  return false;
}

bool IsPlausibleName(std::string_view name, char delimiter) {
  if (IsQuoted(name)) return !HoldsAnotherRecord(name, delimiter);
  // Without quotes, only brackets explain a delimiter.
  const size_t first = name.find(delimiter);
  return !Contains(name, "\"") && name.find_first_of("(<") < first &&
         name.find_first_of(")>", name.rfind(delimiter)) != std::string_view::npos;
}

bool LastFieldHasPoint(std::string_view line, char delimiter) {
  return Contains(line.substr(line.rfind(delimiter) + 1), ".");
}

}  // namespace

RowSplitter::RowSplitter(const CsvHeader& header, size_t name_column)
    : header_(header),
      name_column_(name_column),
      named_columns_(header.names.size()),
      splitter_(header.delimiter) {
  while (named_columns_ > name_column + 1 && header.names[named_columns_ - 1].empty()) {
    --named_columns_;
  }
}

RowKind RowSplitter::Split(std::string_view line, CsvFields& fields) {
  if (IsBlankCsvLine(line, header_.delimiter)) return RowKind::kBlank;
  const size_t columns = header_.names.size();
  if (splitter_.Split(line, fields)) {
    while (fields.size() > columns && fields.back().empty()) fields.pop_back();
    if (fields.size() < named_columns_) {
      return line == kOverlongLine ? RowKind::kOverlong : RowKind::kMalformed;
    }
    if (fields.size() <= columns) {
      fields.resize(columns);
      return EqualsIgnoringCase(Unquoted(fields[name_column_]), header_.names[name_column_])
                 ? KindOfHeader(fields)
                 : RowKind::kWhole;
    }
  }
  return SplitAroundName(line, fields) ? RowKind::kRecovered : RowKind::kMalformed;
}

RowKind RowSplitter::KindOfHeader(const CsvFields& fields) const {
  const auto same = [](std::string_view field, const std::string& name) {
    if (field.starts_with(kByteOrderMark)) field.remove_prefix(kByteOrderMark.size());
    return EqualsIgnoringCase(Unquoted(field), name);
  };
  if (std::ranges::equal(fields, header_.names, same)) return RowKind::kHeader;
  // A line of a log without its break, and then the header.
  if (Contains(fields[0], header_.names[0]) &&
      std::equal(fields.begin() + 1, fields.end(), header_.names.begin() + 1, same))
    return RowKind::kMalformed;
  // A kernel may bear the name of its column.
  const auto is_number = [](std::string_view field) { return ParseInt(field).has_value(); };
  return std::ranges::any_of(fields, is_number) ? RowKind::kWhole : RowKind::kOtherHeader;
}

bool RowSplitter::SplitAroundName(std::string_view line, CsvFields& fields) {
  fields.assign(header_.names.size(), {});
  splitter_.Reset(line.size());
  for (size_t column = 0; column < name_column_; ++column) {
    bool more = false;
    const std::optional<std::string_view> field = splitter_.TakeField(line, more);
    if (!field || !more) return false;
    fields[column] = *field;
  }
  for (size_t column = fields.size() - 1; column > name_column_; --column) {
    const size_t delimiter = line.rfind(header_.delimiter);
    if (delimiter == std::string_view::npos) return false;
    fields[column] = Unquoted(line.substr(delimiter + 1));
    if (Contains(fields[column], "\"")) return false;
    line = line.substr(0, delimiter);
  }
  fields[name_column_] = Unquoted(line);
  return IsPlausibleName(Trim(line), header_.delimiter);
}

void CountRow(RowKind kind, int64_t line, bool unterminated, Skips& skips) {
  if (kind == RowKind::kRecovered) CountSkip(skips, skips::kUnescapedName, {.line = line});
  if (kind == RowKind::kMalformed) {
    CountSkip(skips, unterminated ? skips::kCutRecord : skips::kMalformedLine, {.line = line});
  }
  if (kind == RowKind::kOverlong) {
    CountSkip(skips, skips::kMalformedLine,
              {.line = line,
               .detail = StrCat("it is longer than the limit of ", kMaxLineBytes >> 20, " MiB")});
  }
  if (kind == RowKind::kOtherHeader && unterminated) {
    CountSkip(skips, skips::kCutRecord, {.line = line});
  } else if (kind == RowKind::kOtherHeader) {
    CountSkip(skips, skips::kDamagedFile,
              {.line = line, .detail = "another header follows; keep each table in its own file"});
  }
}

void CountCutBySpreadsheet(int64_t lines, Skips& skips) {
  // Of Excel since 2007, and of LibreOffice.
  constexpr int64_t kRowsOfSheet = 1 << 20;
  if (lines == kRowsOfSheet) CountSkip(skips, skips::kFullSheet);
}

void AddSkipsOfBlock(const Skips& of_block, int64_t lines_before, Skips& skips) {
  for (pb::Skip skip : of_block) {
    skip.set_first_line(skip.first_line() + lines_before);
    AddSkip(skips, skip);
  }
}

bool LostItsEnd(std::string_view line, std::string_view head, const CsvHeader& header) {
  const std::vector<std::string_view> lines = Split(head, '\n');
  if (std::ssize(lines) < header.line + 2) return false;
  const std::span whole_rows(lines.begin() + header.line, lines.end() - 1);
  const char delimiter = header.delimiter;
  if (line.ends_with(delimiter)) {
    return std::ranges::none_of(whole_rows,
                                [&](auto row) { return Trim(row).ends_with(delimiter); });
  }
  return !LastFieldHasPoint(line, delimiter) && std::ranges::all_of(whole_rows, [&](auto row) {
    return LastFieldHasPoint(row, delimiter);
  });
}

bool CsvRows::Next() {
  for (std::string_view line; lines_.Next(line);) {
    if (lines_.number() <= header_line_) continue;
    RowKind kind = splitter_.Split(line, fields_);
    if (unterminated() && !stream_.damage().empty()) kind = RowKind::kMalformed;
    CountRow(kind, lines_.number(), unterminated(), skips_);
    if (kind == RowKind::kWhole || kind == RowKind::kRecovered) return true;
    if (kind == RowKind::kOtherHeader) return false;
  }
  CountCutBySpreadsheet(lines_.number(), skips_);
  return false;
}

}  // namespace purlin
