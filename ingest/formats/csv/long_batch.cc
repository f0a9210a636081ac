#include "ingest/formats/csv/long_batch.h"

#include <bit>
#include <cmath>
#include <utility>

#include "base/digits.h"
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

// The same without a call for a prefix that is a few words long.
[[gnu::always_inline]] inline bool TakeShort(std::string_view& text, std::string_view prefix) {
  constexpr size_t kWord = sizeof(uint64_t);
  if (prefix.size() < kWord || prefix.size() > 5 * kWord || text.size() < prefix.size()) {
    return Take(text, prefix);
  }
  uint64_t differences = 0;
#pragma GCC unroll 5
  for (size_t i = 0; i < 5; ++i) {
    const size_t at = std::min(i * kWord, prefix.size() - kWord);
    differences |= LoadWord(text.data() + at) ^ LoadWord(prefix.data() + at);
  }
  if (differences == 0) text.remove_prefix(prefix.size());
  return differences == 0;
}

// Takes a number that `end` follows, or gives NaN. rocprofv3 writes whole ones as 12.000000 and
// 0.00000000e+00 in no order that a processor could guess, so those take no branch.
double TakeNumber(std::string_view& text, char end, const CsvHeader& header) {
  // Bounds the search for a field's end. A longer field is left to the general parser.
  constexpr size_t kMaxNumberBytes = 64;
  if (text.size() >= 4 * sizeof(uint64_t)) {
    // Whether the first `size` of the literal's eight bytes stand there.
    const auto has_at = [&](size_t at, const char* literal, size_t size) -> size_t {
      const uint64_t differences = LoadWord(text.data() + at) ^ LoadWord(literal);
      return differences << 8 * (sizeof(uint64_t) - size) == 0;
    };
    const uint64_t first = LoadWord(&text.front()) ^ EachByte('0');
    size_t size = std::countr_zero(NonDigits(first)) / 8;
    uint64_t whole = ValueOfDigits(first << (64 - 8 * size) % 64);
    if (size == 8) {
      // A double holds every whole number of up to 15 digits exactly.
      size +=
          std::countr_zero(NonDigits(LoadWord(text.data() + 8) ^ EachByte('0')) | 1ULL << 63) / 8;
      whole = ParseDigits(text.substr(0, size)).value_or(0);
    }
    const bool has_digits = size > 0;
    const size_t long_fraction = has_at(size, ".000000_", 7);
    size += 5 * long_fraction + 2 * has_at(size, ".0______", 2);
    size += 6 * (long_fraction & has_at(size, "00e+00__", 6));
    if (has_digits && text[size] == end) {
      text.remove_prefix(size);
      return static_cast<double>(static_cast<int64_t>(whole));
    }
  }
  const std::string_view field = text.substr(0, text.substr(0, kMaxNumberBytes).find(end));
  text.remove_prefix(field.size());
  return header.decimal_mark == '.' ? ParseDouble(field).value_or(kNullDouble) : kNullDouble;
}

}  // namespace

LongBatch::LongBatch(const InputFile& file, const CsvHeader& header)
    : file_(file),
      header_(header),
      columns_(header),
      name_column_(*header.Find({"Counter_Name"})),
      value_column_(*header.Find({"Counter_Value"})),
      splitter_(header, columns_.kernel()) {}

BlockTally LongBatch::Parse(bool cut) {
  rows_.clear();
  values_.clear();
  before_ = {};
  for (std::string_view text = block_.text; !text.empty();) {
    ++tally_.lines;
    TakeLine(text, cut);
    if (tally_.ends_table) break;
    const int64_t repeats = TakeRepeats(text);
    tally_.lines += repeats;
    if (recovered_) CountSkip(tally_.skips, skips::kUnescapedName, {.count = repeats});
  }
  return std::exchange(tally_, {});
}

int64_t LongBatch::TakeRepeats(std::string_view& text) {
  // Bounds the search for the end of a counter's name. A longer one is left to the general parser.
  constexpr size_t kMaxTokenBytes = 256;
  const std::string_view before = before_;
  const std::string_view after = after_;
  if (before.empty()) return 0;
  const size_t first = values_.size();
  for (std::string_view rest = text; Take(rest, before); text = rest) {
    uint32_t token = tokens_[last_token_].next;
    if (!TakeShort(rest, tokens_[token].text)) {
      const size_t size = rest.substr(0, kMaxTokenBytes).find(header_.delimiter) + 1;
      const auto found = token_ids_.find(rest.substr(0, size));
      if (found == token_ids_.end()) break;
      token = tokens_[last_token_].next = found->second;
      rest.remove_prefix(size);
    }
    const double value = TakeNumber(rest, after.front(), header_);
    if (std::isnan(value) || !TakeShort(rest, after)) break;
    last_token_ = token;
    values_.push_back({tokens_[token].counter, value});
  }
  rows_.back().values_end = values_.size();
  return static_cast<int64_t>(values_.size() - first);
}

void LongBatch::TakeLine(std::string_view& text, bool cut) {
  const auto [line, with_break, unterminated] = BlockLine::TakeFrom(text, block_);
  RowKind kind = unterminated && cut ? RowKind::kMalformed : splitter_.Split(line, fields_);
  if (kind == RowKind::kHeader) ++tally_.headers;
  tally_.ends_table = kind == RowKind::kOtherHeader;
  if (kind == RowKind::kWhole || kind == RowKind::kRecovered) {
    if (!ReadRow(line, unterminated)) {
      kind = RowKind::kMalformed;
    } else if (!unterminated) {
      Remember(line, with_break);
      recovered_ = kind == RowKind::kRecovered;
    }
  }
  CountRow(kind, tally_.lines, unterminated, tally_.skips);
}

bool LongBatch::ReadRow(std::string_view line, bool unterminated) {
  LaunchRow launch;
  const std::string_view name = fields_[name_column_];
  if (!columns_.Parse(fields_, texts_, launch) || Trim(name).empty()) return false;
  if (unterminated && (launch.EndsBeforeItStarts() || LostItsEnd(line, file_.head, header_))) {
    return false;
  }
  const std::optional<double> value = ParseCounterValue(fields_[value_column_], header_);
  if (!value)
    CountSkip(tally_.skips, skips::kBadCounterValue, {.line = tally_.lines, .detail = name});
  values_.push_back({counters_.Intern(name), value.value_or(kNullDouble)});
  rows_.push_back({launch, tally_.headers, values_.size()});
  return true;
}

void LongBatch::Remember(std::string_view line, std::string_view with_break) {
  before_ = {};
  if (value_column_ != name_column_ + 1 || name_column_ < columns_.kernel()) return;
  // From the right, as long as the fields stand in the line just as they are.
  const char* end = line.data() + line.size();
  const char* value_start = nullptr;
  const char* value_end = nullptr;
  for (size_t column = header_.names.size(); column-- > name_column_;) {
    const std::string_view field = fields_[column];
    const ptrdiff_t quote = end != line.data() && end[-1] == '"' ? 1 : 0;
    if (field.data() + field.size() != end - quote || field.data() - line.data() <= quote) return;
    if (column == value_column_) value_end = end;
    end = field.data() - quote - 1;
    if (*end != header_.delimiter) return;
    if (column == value_column_) value_start = end + 1;
  }
  const std::string_view token(end + 1, value_start);
  auto known = token_ids_.find(token);
  if (known == token_ids_.end()) {
    known = token_ids_.emplace(token, tokens_.size()).first;
    tokens_.push_back({std::string(token), values_.back().counter, known->second});
  }
  last_token_ = known->second;
  before_ = line.substr(0, end + 1 - line.data());
  after_ = with_break.substr(value_end - line.data());
}

}  // namespace purlin
