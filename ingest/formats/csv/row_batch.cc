#include "ingest/formats/csv/row_batch.h"

#include "base/field_ends.h"
#include "ingest/formats/csv/counter_fields.h"
#include "shard/skip_kinds.h"

namespace purlin {

RowBatch::RowBatch(const RowLayout& layout)
    : layout_(layout),
      splitter_(layout.header, layout.launch.kernel()),
      cells_(layout.counters.size()) {}

BlockTally RowBatch::Parse(bool cut) {
  rows_.clear();
  cells_ = CounterCells(layout_.counters.size());
  std::string_view text = block_.text;
  // Rows are much alike, and each has a delimiter for each counter.
  const size_t row_bytes = std::min(text.find(block_.newline), text.size());
  cells_.Reserve(1 +
                 text.size() / (1 + std::max(row_bytes - row_bytes / 32, layout_.counters.size())));
  while (!text.empty() && !tally_.ends_table) {
    ++tally_.lines;
    ParseLine(BlockLine::TakeFrom(text, block_), cut);
  }
  return std::exchange(tally_, {});
}

void RowBatch::ParseLine(const BlockLine& line, bool cut) {
  const bool unterminated = line.unterminated;
  LaunchRow launch;
  if (unterminated || !SplitQuickly(line.text) || !layout_.launch.Parse(fields_, texts_, launch)) {
    RowKind kind = splitter_.Split(line.text, fields_);
    if (kind == RowKind::kHeader) ++tally_.headers;
    if (kind == RowKind::kHeader || kind == RowKind::kBlank) return;
    tally_.ends_table = kind == RowKind::kOtherHeader;
    if (tally_.ends_table || kind == RowKind::kOverlong) {
      return CountRow(kind, tally_.lines, unterminated, tally_.skips);
    }
    if (kind == RowKind::kMalformed || !layout_.launch.Parse(fields_, texts_, launch) ||
        (unterminated && (cut || launch.EndsBeforeItStarts() ||
                          LostItsEnd(line.text, layout_.file.head, layout_.header)))) {
      kind = RowKind::kMalformed;
    }
    CountRow(kind, tally_.lines, unterminated, tally_.skips);
    if (kind == RowKind::kMalformed) return;
    ParseValues();
  }
  cells_.KeepRow();
  rows_.push_back({launch, tally_.headers});
}

// Counters go to the next row of `cells_`, and other fields to `fields_`. False if anything is
// amiss.
bool RowBatch::SplitQuickly(const std::string_view line) {
  const auto ends = FindFieldEnds(line, layout_.header.delimiter, field_ends_);
  if (ends.size() != layout_.header.names.size()) return false;
  fields_.resize(ends.size());
  cells_.StartRow();
  size_t counter = 0;
  for (const auto& [first, count, are_counters] : layout_.stretches) {
    if (!are_counters) {
      for (size_t i = first; i < first + count; ++i) fields_[i] = FieldAt(line, ends, i);
      continue;
    }
    cells_.SetWholeNumbers(counter, line, ends, first, count, unusual_);
    for (const uint32_t i : unusual_) {
      const auto value = ParseCounterValue(FieldAt(line, ends, first + i), layout_.header);
      if (!value) return false;
      cells_.Set(counter + i, *value);
    }
    counter += count;
  }
  return true;
}

void RowBatch::ParseValues() {
  cells_.StartRow();
  size_t counter = 0;
  for (const RowLayout::Stretch& stretch : layout_.stretches) {
    for (size_t i = stretch.first; stretch.counters && i < stretch.first + stretch.count; ++i) {
      const std::optional<double> value = ParseCounterValue(fields_[i], layout_.header);
      if (!value) {
        CountSkip(tally_.skips, skips::kBadCounterValue,
                  {.line = tally_.lines, .detail = layout_.header.names[i]});
      }
      cells_.Set(counter++, value.value_or(kNullDouble));
    }
  }
}

}  // namespace purlin
