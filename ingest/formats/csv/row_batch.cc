#include "ingest/formats/csv/row_batch.h"

#include "base/find_bytes.h"
#include "ingest/formats/csv/counter_fields.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// A batch ends early where rows are very long or very wide, so that neither its text nor its values
// take more than 64 MiB.
constexpr size_t kMaxTextBytes = 64 << 20;
constexpr size_t kMaxValues = 8 << 20;

}  // namespace

RowBatch::RowBatch(const RowLayout& layout)
    : layout_(layout),
      row_splitter_(layout.header, layout.launch.kernel()),
      field_splitter_(layout.header.delimiter),
      cells_(layout.counters.size()) {}

void RowBatch::Clear(int64_t first_line) {
  text_.clear();
  line_ends_.clear();
  first_line_ = first_line;
  unterminated_ = cut_ = false;
}

bool RowBatch::full() const {
  return line_ends_.size() == kRowsPerGroup || text_.size() > kMaxTextBytes ||
         line_ends_.size() * layout_.counters.size() > kMaxValues;
}

void RowBatch::AddLine(std::string_view line) {
  // Address space is free, and growing would copy.
  if (text_.empty()) text_.reserve(std::min(2 * kRowsPerGroup * line.size(), kMaxTextBytes));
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
  ends_table_ = false;
  skips_.Clear();
  text_.append(CounterCells::kPadding, '\n');
  cells_.Clear(line_ends_.size());
  size_t start = 0;
  for (size_t i = 0; i < line_ends_.size() && !ends_table_; start = line_ends_[i++] + 1) {
    ParseLine({&text_[start], line_ends_[i] - start}, first_line_ + static_cast<int64_t>(i),
              unterminated_ && i + 1 == line_ends_.size());
  }
}

void RowBatch::ParseLine(std::string_view line, int64_t number, bool unterminated) {
  LaunchRow launch;
  if (unterminated || !SplitQuickly(line) || !layout_.launch.Parse(fields_, launch)) {
    RowKind kind = row_splitter_.Split(line, fields_);
    if (kind == RowKind::kHeader) ++headers_;
    if (kind == RowKind::kHeader || kind == RowKind::kBlank) return;
    ends_table_ = kind == RowKind::kOtherHeader;
    if (ends_table_ || kind == RowKind::kOverlong) {
      return CountRow(kind, number, unterminated, skips_);
    }
    if (kind == RowKind::kMalformed || !layout_.launch.Parse(fields_, launch) ||
        (unterminated && (cut_ || launch.EndsBeforeItStarts() ||
                          LostItsEnd(line, layout_.file.head, layout_.header)))) {
      kind = RowKind::kMalformed;
    }
    CountRow(kind, number, unterminated, skips_);
    if (kind == RowKind::kMalformed) return;
    ParseValues(number);
  }
  launch.KeepTexts(line, unescaped_);
  rows_.push_back({launch, headers_});
}

// Counters go to the next row of `cells_`, and other fields to `fields_`. False if anything is
// amiss.
bool RowBatch::SplitQuickly(const std::string_view line) {
  fields_.resize(layout_.header.names.size());
  field_splitter_.Reset(line.size());
  // Some of these lie within quotes, but a field that has any is no plain number.
  std::span<const uint32_t> ends;
  if (!layout_.counters.empty()) ends = FindBytes(line, layout_.header.delimiter, delimiters_);
  std::string_view rest = line;
  bool more = true;
  size_t counter = 0;
  for (const RowLayout::Stretch& stretch : layout_.stretches) {
    for (size_t i = 0; i < stretch.count; ++i) {
      if (!more) return false;
      if (stretch.counters) {
        const size_t start = line.size() - rest.size();
        while (ends.front() < start) ends = ends.subspan(1);
        // The last field of the line is left for below.
        const size_t taken =
            cells_.SetWholeNumbers(rows_.size(), counter, line, start,
                                   ends.first(std::min(stretch.count - i, ends.size() - 1)));
        if (taken > 0) rest = line.substr(ends[taken - 1] + 1);
        ends = ends.subspan(taken);
        counter += taken;
        i += taken;
        if (i == stretch.count) break;
      }
      const std::optional<std::string_view> field = field_splitter_.TakeField(rest, more);
      if (!field) return false;
      fields_[stretch.first + i] = *field;
      if (!stretch.counters) continue;
      const std::optional<double> value = ParseCounterValue(*field, layout_.header);
      if (!value) return false;
      cells_.Set(rows_.size(), counter++, *value);
    }
  }
  return !more;
}

void RowBatch::ParseValues(int64_t line) {
  size_t counter = 0;
  for (const RowLayout::Stretch& stretch : layout_.stretches) {
    for (size_t i = stretch.first; stretch.counters && i < stretch.first + stretch.count; ++i) {
      const std::optional<double> value = ParseCounterValue(fields_[i], layout_.header);
      if (!value) {
        CountSkip(skips_, skips::kBadCounterValue,
                  {.line = line, .detail = layout_.header.names[i]});
      }
      cells_.Set(rows_.size(), counter++, value.value_or(kNullDouble));
    }
  }
}

}  // namespace purlin
