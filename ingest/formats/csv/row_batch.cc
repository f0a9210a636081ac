#include "ingest/formats/csv/row_batch.h"

#include <array>
#include <bit>
#include <cstring>

#include "ingest/formats/csv/counter_fields.h"

namespace purlin {
namespace {

constexpr size_t kTileRows = 16;
constexpr size_t kMostTextBytes = 64 << 20;
constexpr size_t kMostValues = 8 << 20;
constexpr size_t kPadding = 32;  // words are read past the end of a line

constexpr uint64_t EachByte(uint8_t byte) { return byte * uint64_t{0x0101010101010101}; }

// The next eight characters, with digits turned into their values.
uint64_t LoadDigits(const char* text) {
  uint64_t word = 0;
  std::memcpy(&word, text, sizeof(word));
  return word ^ EachByte('0');
}

unsigned LeadingDigits(uint64_t word) {
  return std::countr_zero(((word + EachByte(0x80 - 10)) | word) & EachByte(0x80)) / 8;
}

// Of the first one to eight digits: neighbours are joined into twos, fours, then all.
uint64_t ValueOfDigits(uint64_t word, unsigned digits) {
  word <<= 64 - 8 * digits;
  word = (word * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
  word = (word * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
  return word * (1 + (uint64_t{10000} << 32)) >> 32;
}

// Reads fields such as "123" and "123.0", each followed by `delimiter`, while they come. Returns
// how many, and moves `text` past them.
size_t ParseWholeNumbers(const char*& text, char delimiter, std::span<double> values) {
  static constexpr std::array<uint64_t, 8> kTens = {1,     10,     100,     1000,
                                                    10000, 100000, 1000000, 10000000};
  const char* next = text;
  size_t count = 0;
  for (; count < values.size(); ++count) {
    const uint64_t word = LoadDigits(next);
    unsigned digits = LeadingDigits(word);
    if (digits == 0) break;
    uint64_t whole = ValueOfDigits(word, digits);
    if (digits == 8) {
      const uint64_t second = LoadDigits(next + 8);
      const unsigned more = LeadingDigits(second);
      if (more == 8) break;
      if (more > 0) whole = whole * kTens[more] + ValueOfDigits(second, more);
      digits += more;
    }
    const char* end = next + digits;
    if (std::memcmp(end, ".0", 2) == 0) end += 2;
    if (*end != delimiter) break;
    values[count] = static_cast<double>(static_cast<int64_t>(whole));
    next = end + 1;
  }
  text = next;
  return count;
}

}  // namespace

RowBatch::RowBatch(const RowLayout& layout)
    : layout_(layout),
      row_splitter_(layout.header, layout.launch.kernel()),
      field_splitter_(layout.header.delimiter),
      tile_(kTileRows * layout.counters.size()) {}

void RowBatch::Clear(int64_t first_line) {
  text_.clear();
  line_ends_.clear();
  first_line_ = first_line;
  unterminated_ = cut_ = false;
}

bool RowBatch::full() const {
  return line_ends_.size() == kRowsPerGroup || text_.size() > kMostTextBytes ||
         line_ends_.size() * layout_.counters.size() > kMostValues;
}

void RowBatch::AddLine(std::string_view line) {
  // Address space is free, and growing would copy.
  if (text_.empty()) text_.reserve(std::min(2 * kRowsPerGroup * line.size(), kMostTextBytes));
  text_ += line;
  line_ends_.push_back(text_.size());
  text_ += '\n';
}

void RowBatch::MarkUnterminated(bool cut) {
  unterminated_ = true;
  cut_ = cut;
}

void RowBatch::Parse() {
  rows_.clear();
  unescaped_.clear();
  headers_ = 0;
  skips_.Clear();
  text_.append(kPadding, '\n');
  // Columns a power of two apart would compete for the same lines of the cache.
  stride_ = line_ends_.size() + 8;
  columns_.resize(stride_ * layout_.counters.size());
  size_t start = 0;
  for (size_t i = 0; i < line_ends_.size(); start = line_ends_[i++] + 1) {
    ParseLine({&text_[start], line_ends_[i] - start}, first_line_ + static_cast<int64_t>(i),
              unterminated_ && i + 1 == line_ends_.size());
    if (tile_rows_ == kTileRows) MoveTileToColumns();
  }
  MoveTileToColumns();
}

void RowBatch::ParseLine(std::string_view line, int64_t number, bool unterminated) {
  double* const values = tile_.data() + tile_rows_ * layout_.counters.size();
  LaunchRow launch;
  if (unterminated || !SplitQuickly(line, values) || !layout_.launch.Parse(fields_, launch)) {
    RowKind kind = row_splitter_.Split(line, fields_);
    if (kind == RowKind::kHeader) ++headers_;
    if (kind == RowKind::kHeader || kind == RowKind::kBlank) return;
    if (kind == RowKind::kMalformed || !layout_.launch.Parse(fields_, launch) ||
        (unterminated && (cut_ || launch.EndsBeforeItStarts() ||
                          LostItsEnd(line, layout_.file.head, layout_.header)))) {
      kind = RowKind::kMalformed;
    }
    CountRow(kind, number, unterminated, skips_);
    if (kind == RowKind::kMalformed) return;
    ParseValues(number, values);
  }
  KeepTexts(line, launch);
  rows_.push_back({launch, headers_});
  ++tile_rows_;
}

// Counters go to `values` and other fields to `fields_`. False if anything is amiss.
bool RowBatch::SplitQuickly(std::string_view line, double* values) {
  fields_.resize(layout_.header.names.size());
  field_splitter_.Reset(line.size());
  bool more = true;
  for (const RowLayout::Stretch& stretch : layout_.stretches) {
    for (size_t i = 0; i < stretch.count; ++i) {
      if (!more) return false;
      if (stretch.counters) {
        const char* next = line.data();
        i += ParseWholeNumbers(next, layout_.header.delimiter, {values + i, stretch.count - i});
        line.remove_prefix(next - line.data());
        if (i == stretch.count) break;
      }
      const std::optional<std::string_view> field = field_splitter_.TakeField(line, more);
      if (!field) return false;
      fields_[stretch.first + i] = *field;
      if (!stretch.counters) continue;
      const std::optional<double> value =
          field->empty() ? kNullDouble : layout_.header.ParseNumber(*field);
      if (!value) return false;
      values[i] = *value;
    }
    if (stretch.counters) values += stretch.count;
  }
  return !more;
}

void RowBatch::ParseValues(int64_t line, double* values) {
  for (const RowLayout::Stretch& stretch : layout_.stretches) {
    for (size_t i = stretch.first; stretch.counters && i < stretch.first + stretch.count; ++i) {
      const std::optional<double> value = ParseCounterValue(fields_[i], layout_.header);
      if (!value) {
        CountSkip(skips_, skips::kBadCounterValue,
                  {.line = line, .detail = layout_.header.names[i]});
      }
      *values++ = value.value_or(kNullDouble);
    }
  }
}

// A field that had its quotes unescaped lies in a splitter, which the next line overwrites.
void RowBatch::KeepTexts(std::string_view line, LaunchRow& launch) {
  for (std::string_view* text : {&launch.kernel, &launch.application, &launch.guid}) {
    const bool in_line = std::less_equal()(line.data(), text->data()) &&
                         std::less()(text->data(), line.data() + line.size());
    if (!text->empty() && !in_line) *text = unescaped_.emplace_back(*text);
  }
}

void RowBatch::MoveTileToColumns() {
  const size_t counters = layout_.counters.size();
  const size_t rows = std::exchange(tile_rows_, 0);
  for (size_t counter = 0; counter < counters; ++counter) {
    double* const column = &columns_[counter * stride_ + rows_.size() - rows];
    for (size_t row = 0; row < rows; ++row) column[row] = tile_[row * counters + counter];
  }
}

}  // namespace purlin
