#include "base/csv.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/byte_stream.h"
#include "base/field_ends.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace purlin {
namespace {

// People put a title and a few notes above a header. The limit keeps a row deep in another kind of
// file from passing as one; its value is a judgement.
constexpr int kMaxLinesAboveHeader = 20;

bool SameName(std::string_view a, std::string_view b) {
  const auto next_letter = [](std::string_view& name) -> int {
    while (!name.empty() && (name[0] == ' ' || name[0] == '_' || name[0] == '-'))
      name.remove_prefix(1);
    if (name.empty()) return -1;
    const auto letter = static_cast<unsigned char>(absl::ascii_tolower(name[0]));
    name.remove_prefix(1);
    return letter;
  };
  for (int letter = 0; letter >= 0;) {
    letter = next_letter(a);
    if (letter != next_letter(b)) return false;
  }
  return true;
}

std::string_view TakeLine(std::string_view& text) {
  size_t end = 0;
  while (end < text.size() && text[end] != '\n' && text[end] != '\r') ++end;
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
  return line;
}

// Whether `mark` cuts the whole part of `number` into thousands.
bool GroupsThousands(std::string_view number, char mark) {
  const std::vector<std::string_view> groups =
      Split(number.substr(0, number.find(mark == '.' ? ',' : '.')), mark);
  const std::string_view first = groups[0].substr(groups[0].starts_with('-') ? 1 : 0);
  if (groups.size() < 2 || first.empty() || first.size() > 3 || first[0] == '0') return false;
  return std::all_of(groups.begin() + 1, groups.end(), [](std::string_view group) {
    return group.size() == 3 && std::ranges::all_of(group, absl::ascii_isdigit);
  });
}

// Whether the number is such as 1.234 or 1,234, which is a fraction or a thousand.
bool IsAmbiguous(std::string_view number, char mark) {
  return number.size() > 4 && number.find_first_of(".,") == number.size() - 4 &&
         GroupsThousands(number, mark);
}

// What some numbers show about their decimal mark. Each member is a set of the two marks.
struct DecimalSigns {
  static constexpr unsigned kPoint = 1;
  static constexpr unsigned kComma = 2;

  void Add(std::string_view field) {
    const size_t last = field.find_last_of(".,");
    if (last == std::string_view::npos ||
        field.find_first_not_of("0123456789.,+-eE") < field.size())
      return;
    const char mark = field[last];
    const unsigned own = mark == '.' ? kPoint : kComma;
    const unsigned other = own ^ (kPoint | kComma);
    if (IsAmbiguous(field, mark)) {
      ambiguous |= own;
    } else if (field.find(mark) == last) {
      decimal |= own;
      if (GroupsThousands(field, mark == '.' ? ',' : '.')) grouping |= other;
    } else if (GroupsThousands(field, mark)) {
      decimal |= other;
      grouping |= own;
    }
  }

  unsigned decimal = 0;    // the point in 0.5, and so too for 1,234,567
  unsigned grouping = 0;   // the point in 1.234,5 and 1.234.567
  unsigned ambiguous = 0;  // the point in 1.234
};

// These two say whether a field between commas may show a decimal comma. Profilers write none such,
// and finding that out is much quicker than splitting their rows.
bool HasTwoPoints(std::string_view rows) {
  for (size_t at = rows.find('.'); at != std::string_view::npos; at = rows.find('.', at + 1)) {
    if (at + 5 < rows.size() && rows[at + 4] == '.' && absl::ascii_isdigit(rows[at + 5]))
      return true;
  }
  return false;
}

bool HasQuotedComma(std::string_view rows) {
  for (size_t at = rows.find('"'); at != std::string_view::npos; at = rows.find('"', at)) {
    const size_t start = ++at;
    at = rows.find_first_not_of("0123456789.-", at);
    if (at > start && at < rows.size() && rows[at] == ',') return true;
  }
  return false;
}

// `is_cut` if the last field may lack its end.
std::vector<DecimalSigns> SignsOfColumns(std::string_view rows, bool is_cut, char delimiter) {
  CsvSplitter splitter(delimiter);
  std::vector<std::string_view> fields;
  std::vector<DecimalSigns> columns;
  while (!rows.empty()) {
    if (!splitter.Split(TakeLine(rows), fields)) continue;
    if (rows.empty() && is_cut) fields.pop_back();
    columns.resize(std::max(columns.size(), fields.size()));
    for (size_t i = 0; i < fields.size(); ++i) columns[i].Add(fields[i]);
  }
  return columns;
}

// Finds the mark that the numbers in `rows` agree on. They may disagree, or mislead, because one
// column only looks like numbers, such as the version 6.2 or the list 0,1.
void SettleDecimalMark(std::string_view rows, bool is_cut, CsvHeader& header) {
  constexpr unsigned kPoint = DecimalSigns::kPoint;
  constexpr unsigned kComma = DecimalSigns::kComma;
  const bool by_commas = header.delimiter == ',';
  if (by_commas && !HasQuotedComma(rows) && !HasTwoPoints(rows)) return;
  DecimalSigns all;
  bool needs_other_columns = false;
  for (const DecimalSigns& column : SignsOfColumns(rows, is_cut, header.delimiter)) {
    all.decimal |= column.decimal;
    all.grouping |= column.grouping;
    needs_other_columns |= column.ambiguous != 0 && column.decimal == 0;
  }
  if (all.decimal == kPoint || (all.decimal == 0 && by_commas)) return;
  // Between commas, 1.234 is nearly always a fraction and "1,234" a thousand. It takes more than a
  // comma in another column to turn that round.
  const bool doubtful = by_commas && needs_other_columns && all.grouping == 0;
  header.decimal_mark = all.decimal == kComma && !doubtful ? ',' : 0;
  if (header.decimal_mark != 0) return;
  // Semicolons go with decimal commas, and other delimiters with points.
  if (header.delimiter == ';' || (all.grouping & kPoint) != 0) header.doubtful_marks += '.';
  if (header.delimiter != ';' || (all.grouping & kComma) != 0) header.doubtful_marks += ',';
}

}  // namespace

std::optional<size_t> CsvHeader::Find(std::initializer_list<std::string_view> spellings) const {
  for (const std::string_view spelling : spellings) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (SameName(names[i], spelling)) return i;
    }
  }
  return std::nullopt;
}

std::string CsvHeader::PlainNumber(std::string_view field, bool whole) const {
  std::string text = absl::StrReplaceAll(
      ToAbsl(Trim(field)), {{"\u00a0", " "}, {"\u202f", " "}, {"\u2019", "'"}, {"\u2212", "-"}});
  for (const char mark : {' ', '\''}) {
    std::string whole_part = text.substr(0, text.find_first_of(".,"));
    if (GroupsThousands(whole_part, mark)) std::erase(text, mark);
  }
  for (const char mark : {',', '.'}) {
    const char other = mark == ',' ? '.' : ',';
    const bool settled =
        std::ranges::count(text, mark) > 1 || Contains(text, {&other, 1}) ||
        (decimal_mark != 0 ? mark != decimal_mark
                           : whole && (delimiter == ';' || !text.ends_with(".000")));
    if (settled && GroupsThousands(text, mark)) std::erase(text, mark);
  }
  std::ranges::replace(text, ',', '.');
  return text;
}

std::optional<double> CsvHeader::ParseNumber(std::string_view field) const {
  if (decimal_mark == '.') {
    if (const std::optional<double> value = ParseDouble(field)) return value;
  }
  for (const char mark : doubtful_marks) {
    if (IsAmbiguous(Trim(field), mark)) return std::nullopt;
  }
  return ParseDouble(PlainNumber(field, /*whole=*/false));
}

std::optional<int64_t> CsvHeader::ParseInteger(std::string_view field) const {
  if (const std::optional<int64_t> value = ParseInt(field)) return value;
  const std::string text = PlainNumber(field, /*whole=*/true);
  const size_t point = std::min(text.find('.'), text.size());
  if (text.find_first_not_of('0', point + 1) == std::string::npos) {
    if (const std::optional<int64_t> value = ParseInt(text.substr(0, point))) return value;
  }
  const std::optional<double> value = ParseDouble(text);
  if (!value || *value != std::floor(*value) || std::abs(*value) > 9e18) return std::nullopt;
  return static_cast<int64_t>(*value);
}

std::optional<CsvHeader> FindCsvHeader(std::string_view text,
                                       const std::function<bool(const CsvHeader&)>& accepts) {
  // As much as is read of a file to tell its format, so that every reader finds the same mark.
  constexpr size_t kMaxSearchedBytes = 256 << 10;
  const std::string_view whole = text;
  std::vector<std::string_view> fields;
  for (int number = 1; number <= kMaxLinesAboveHeader + 1 && !text.empty(); ++number) {
    const std::string_view line = TakeLine(text);
    for (const char delimiter : {',', ';', '\t', '|'}) {
      CsvSplitter splitter(delimiter);
      if (!Contains(line, {&delimiter, 1}) || !splitter.Split(line, fields)) continue;
      CsvHeader header = {.delimiter = delimiter, .line = number};
      for (const std::string_view field : fields) header.names.emplace_back(Trim(field));
      if (!accepts(header)) continue;
      const size_t first_row = std::min(whole.size() - text.size(), kMaxSearchedBytes);
      SettleDecimalMark(whole.substr(0, kMaxSearchedBytes).substr(first_row),
                        /*is_cut=*/whole.size() >= kMaxSearchedBytes, header);
      return header;
    }
  }
  return std::nullopt;
}

void CsvSplitter::Reset(size_t line_size) {
  unescaped_.clear();
  // Fields point into this, so it must never grow while a line is split.
  if (unescaped_.capacity() < line_size) unescaped_.reserve(line_size);
}

std::optional<std::string_view> CsvSplitter::TakeField(std::string_view& rest, bool& more) {
  size_t start = 0;
  while (start < rest.size() && rest[start] == ' ') ++start;
  std::string_view field;
  size_t end = start;
  if (start == rest.size() || rest[start] != '"') {
    // A call pays only for a long field, such as a kernel's name.
    const size_t short_end = std::min(rest.size(), start + 16);
    while (end < short_end && rest[end] != delimiter_) ++end;
    if (end == short_end) end = std::min(rest.find(delimiter_, end), rest.size());
    field = rest.substr(start, end - start);
    while (field.ends_with(' ')) field.remove_suffix(1);
  } else {
    const size_t first_unescaped = unescaped_.size();
    for (++start;; start = end + 2) {
      end = rest.find('"', start);
      if (end == std::string_view::npos) return std::nullopt;
      if (end + 1 == rest.size() || rest[end + 1] != '"') break;
      unescaped_.append(rest.substr(start, end + 1 - start));
    }
    field = rest.substr(start, end - start);
    if (unescaped_.size() > first_unescaped) {
      field = std::string_view(unescaped_.append(field)).substr(first_unescaped);
    }
    for (++end; end < rest.size() && rest[end] == ' ';) ++end;
    if (end < rest.size() && rest[end] != delimiter_) return std::nullopt;
  }
  more = end < rest.size();
  rest.remove_prefix(more ? end + 1 : end);
  return field;
}

[[gnu::flatten]] bool CsvSplitter::Split(std::string_view line,
                                         std::vector<std::string_view>& fields) {
  const auto split = [&](std::string_view rest) {
    if (const auto ends = FindFieldEnds(rest, delimiter_, ends_); !ends.empty()) {
      fields.resize(ends.size());
      for (size_t i = 0; i < ends.size(); ++i) fields[i] = FieldAt(rest, ends, i);
      return true;
    }
    fields.clear();
    for (bool more = true; more;) {
      const std::optional<std::string_view> field = TakeField(rest, more);
      if (!field) return false;
      fields.push_back(*field);
    }
    return true;
  };
  Reset(2 * line.size());
  if (!split(line)) return false;
  // A spreadsheet that expects another delimiter takes each line as one cell, and saves it so.
  if (fields.size() == 1 && Contains(fields[0], {&delimiter_, 1})) [[unlikely]] {
    const std::string_view cell = fields[0];
    if (!split(cell)) fields = {cell};
  }
  return true;
}

bool IsUnstatedField(std::string_view field) {
  field = Trim(field);
  return std::ranges::any_of(std::array{"", "nan", "N/A", "NA", "<NA>", "None", "null"},
                             [&](const char* word) { return EqualsIgnoringCase(field, word); });
}

bool IsBlankCsvLine(std::string_view line, char delimiter) {
  return std::ranges::all_of(line, [&](char c) {
    return c == delimiter || c == '"' || absl::ascii_isspace(c) || c == '\x1a';
  });
}

absl::StatusOr<CsvDocument> ParseCsvDocument(std::string_view bytes,
                                             const std::function<bool(const CsvHeader&)>& accepts) {
  const std::unique_ptr<ByteStream> stream = DecodeText(StringStream(std::string(bytes)));
  ASSIGN_OR_RETURN(const std::string unchecked, ReadUpTo(*stream, std::string::npos));
  const std::string decoded = ToValidUtf8(unchecked);
  std::optional<CsvHeader> header = FindCsvHeader(decoded, accepts);
  if (!header) return InvalidArgument("no line near the top has the expected column names");
  CsvDocument document = {.header = *std::move(header),
                          .has_escaped = stream->has_escaped() || decoded != unchecked};
  const size_t columns = document.header.names.size();
  const char delimiter = document.header.delimiter;
  CsvSplitter splitter(delimiter);
  std::vector<std::string_view> fields;
  std::string_view text = decoded;
  for (int64_t number = 1; !text.empty(); ++number) {
    std::string record(TakeLine(text));
    if (number <= document.header.line || IsBlankCsvLine(record, delimiter)) continue;
    CsvDocument::Row row = {.line = number};
    // Each further line splits the record again, so a stray quote would cost quadratic time. The
    // value is a judgement: far more lines than anyone types into a cell.
    constexpr int kMaxLinesInField = 1000;
    for (; !splitter.Split(record, fields); ++number) {
      if (text.empty() || number - row.line > kMaxLinesInField) {
        return InvalidArgument("line %d has a quote that is never closed", row.line);
      }
      StrAppend(&record, "\n", TakeLine(text));
    }
    while (fields.size() > columns && fields.back().empty()) fields.pop_back();
    if (fields.size() > columns) {
      return InvalidArgument("line %d has %d fields, but the header has %d", row.line,
                             fields.size(), columns);
    }
    for (const std::string_view field : fields) row.fields.emplace_back(Trim(field));
    row.fields.resize(columns);
    if (row.fields != document.header.names) document.rows.push_back(std::move(row));
  }
  return document;
}

absl::StatusOr<CsvDocument> ParseCsvDocument(std::string_view bytes,
                                             std::initializer_list<std::string_view> required) {
  const auto has_all = [&](const CsvHeader& header) {
    return std::ranges::all_of(required, [&](std::string_view name) { return header.Has(name); });
  };
  ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes));
  if (!FindCsvHeader(text, has_all)) {
    return InvalidArgument("no header with the columns %s",
                           Join(std::vector<std::string>(required.begin(), required.end()), ", "));
  }
  return ParseCsvDocument(bytes, has_all);
}

}  // namespace purlin
