#include "ingest/formats/csv/long_batch.h"

#include "base/strings.h"
#include "ingest/formats/csv/counter_fields.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// Without a call, where `prefix` is a literal.
bool Take(std::string_view& text, std::string_view prefix) {
  if (text.size() < prefix.size() || std::memcmp(text.data(), prefix.data(), prefix.size()) != 0) {
    return false;
  }
  text.remove_prefix(prefix.size());
  return true;
}

// Takes a number that `end` follows. It is quick on the ways in which profilers write whole ones.
std::optional<double> TakeNumber(std::string_view& text, char end, const CsvHeader& header) {
  // A double holds every whole number of this many digits exactly.
  constexpr size_t kExactDigits = 15;
  // Bounds the search for a field's end. A longer field is left to the general parser.
  constexpr size_t kMaxNumberBytes = 64;
  uint64_t whole = 0;
  size_t digits = 0;
  for (; digits < text.size() && static_cast<unsigned>(text[digits] - '0') < 10; ++digits) {
    whole = whole * 10 + (text[digits] - '0');
  }
  std::string_view rest = text.substr(digits);
  if (Take(rest, ".000000")) {
    Take(rest, "00e+00");
  } else {
    Take(rest, ".0");
  }
  if (digits > 0 && digits <= kExactDigits && rest.starts_with(end)) {
    text = rest;
    return static_cast<double>(static_cast<int64_t>(whole));
  }
  const std::string_view field = text.substr(0, text.substr(0, kMaxNumberBytes).find(end));
  text.remove_prefix(field.size());
  return header.decimal_mark == '.' ? ParseDouble(field) : std::nullopt;
}

}  // namespace

LongBatch::LongBatch(const InputFile& file, const CsvHeader& header)
    : file_(file),
      header_(header),
      columns_(header),
      name_column_(*header.Find({"Counter_Name"})),
      value_column_(*header.Find({"Counter_Value"})),
      splitter_(header, columns_.kernel()) {}

void LongBatch::Parse(bool cut) {
  rows_.clear();
  values_.clear();
  unescaped_.clear();
  skips_.Clear();
  lines_ = headers_ = 0;
  before_ = {};
  ends_table_ = false;
  for (std::string_view text = block_.text; !text.empty();) {
    ++lines_;
    TakeLine(text, cut);
    if (ends_table_) return;
    int64_t repeats = 0;
    while (TakeRepeat(text)) ++repeats;
    lines_ += repeats;
    if (recovered_) CountSkip(skips_, skips::kUnescapedName, {.count = repeats});
  }
}

bool LongBatch::TakeRepeat(std::string_view& text) {
  // Bounds the search for the end of a counter's name. A longer one is left to the general parser.
  constexpr size_t kMaxTokenBytes = 256;
  std::string_view rest = text;
  if (before_.empty() || !Take(rest, before_)) return false;
  uint32_t token = tokens_[last_token_].next;
  if (!Take(rest, tokens_[token].text)) {
    const size_t size = rest.substr(0, kMaxTokenBytes).find(header_.delimiter) + 1;
    const auto found = token_ids_.find(rest.substr(0, size));
    if (found == token_ids_.end()) return false;
    token = tokens_[last_token_].next = found->second;
    rest.remove_prefix(size);
  }
  const std::optional<double> value = TakeNumber(rest, after_.front(), header_);
  if (!value || !Take(rest, after_)) return false;
  last_token_ = token;
  values_.push_back({tokens_[token].counter, *value});
  rows_.back().values_end = values_.size();
  text = rest;
  return true;
}

void LongBatch::TakeLine(std::string_view& text, bool cut) {
  const std::string_view with_break =
      text.substr(0, std::min(text.find(block_.newline), text.size() - 1) + 1);
  text.remove_prefix(with_break.size());
  const bool unterminated = with_break.back() != block_.newline;
  std::string_view line = with_break.substr(0, with_break.size() - (unterminated ? 0 : 1));
  while (line.ends_with('\r')) line.remove_suffix(1);

  RowKind kind = unterminated && cut ? RowKind::kMalformed : splitter_.Split(line, fields_);
  if (kind == RowKind::kHeader) ++headers_;
  ends_table_ = kind == RowKind::kOtherHeader;
  if (kind == RowKind::kWhole || kind == RowKind::kRecovered) {
    if (!ReadRow(line, unterminated)) {
      kind = RowKind::kMalformed;
    } else if (!unterminated) {
      Remember(line, with_break);
      recovered_ = kind == RowKind::kRecovered;
    }
  }
  CountRow(kind, lines_, unterminated, skips_);
}

bool LongBatch::ReadRow(std::string_view line, bool unterminated) {
  LaunchRow launch;
  const std::string_view name = fields_[name_column_];
  if (!columns_.Parse(fields_, launch) || Trim(name).empty()) return false;
  if (unterminated && (launch.EndsBeforeItStarts() || LostItsEnd(line, file_.head, header_))) {
    return false;
  }
  const std::optional<double> value = ParseCounterValue(fields_[value_column_], header_);
  if (!value) CountSkip(skips_, skips::kBadCounterValue, {.line = lines_, .detail = name});
  values_.push_back({counters_.Intern(name), value.value_or(kNullDouble)});
  launch.KeepTexts(line, unescaped_);
  rows_.push_back({launch, headers_, values_.size()});
  return true;
}

void LongBatch::Remember(std::string_view line, std::string_view with_break) {
  before_ = {};
  if (value_column_ != name_column_ + 1 || name_column_ < columns_.kernel()) return;
  size_t end = line.size();
  size_t value_start = 0;
  size_t value_end = line.size();
  for (size_t column = header_.names.size(); column-- > name_column_;) {
    if (fields_[column].find(header_.delimiter) != std::string_view::npos) return;
    if (column == value_column_) value_end = end;
    end = end == 0 ? std::string_view::npos : line.rfind(header_.delimiter, end - 1);
    if (end == std::string_view::npos) return;
    if (column == value_column_) value_start = end + 1;
  }
  const std::string_view token = line.substr(end + 1, value_start - end - 1);
  if (!Contains(token, fields_[name_column_])) return;
  auto known = token_ids_.find(token);
  if (known == token_ids_.end()) {
    known = token_ids_.emplace(token, tokens_.size()).first;
    tokens_.push_back({std::string(token), values_.back().counter, known->second});
  }
  last_token_ = known->second;
  before_ = line.substr(0, end + 1);
  after_ = with_break.substr(value_end);
}

}  // namespace purlin
