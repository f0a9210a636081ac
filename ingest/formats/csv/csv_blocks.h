// Reads the rows of a large CSV file in blocks of lines. The blocks are parsed on all cores, and
// then stored one at a time, in order.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>

#include "base/parallel.h"
#include "ingest/formats/csv/csv_rows.h"

namespace purlin {

// What a block holds besides its rows. Lines count from its start.
struct BlockTally {
  int64_t lines = 0;
  int64_t headers = 0;
  Skips skips;
  bool ends_table = false;  // at another header, after which no line of the file counts
};

// A Batch has the members `LineBlock& block()` and `BlockTally Parse(bool cut)`, where `cut` says
// that the file is known to go on after an unterminated last line. It serves for block after block.
template <typename Batch>
class CsvBlocks {
 public:
  // `headers_before` counts the repeats of the header in earlier blocks.
  using Store = std::function<absl::Status(Batch& batch, int64_t headers_before)>;

  // It makes `batches` of them, each from the `arguments`.
  template <typename... Arguments>
  CsvBlocks(ByteStream& stream, const CsvHeader& header, size_t batches,
            const Arguments&... arguments)
      : stream_(stream), reader_(stream) {
    for (std::string_view line; reader_.number() < header.line && reader_.Next(line);) ++lines_;
    while (slots_.size() < batches) slots_.emplace_back(arguments...);
  }

  // False if it has reached the end of the file.
  absl::StatusOr<bool> Read(size_t most_blocks, size_t block_bytes, const Store& store) {
    const auto slot_of = [&](size_t item) -> Slot& { return slots_[item % slots_.size()]; };
    bool more = true;
    const auto take = [&](size_t item) {
      if (item == most_blocks) return false;
      more = reader_.NextBlock(slot_of(item).batch.block(), block_bytes);
      slot_of(item).cut = !stream_.damage().empty();
      return more;
    };
    const auto parse = [&](size_t item) {
      Slot& slot = slot_of(item);
      slot.tally = slot.batch.Parse(slot.cut);
      return absl::OkStatus();
    };
    const auto finish = [&](size_t item) -> absl::Status {
      if (ended_) return absl::OkStatus();
      Slot& slot = slot_of(item);
      RETURN_IF_ERROR(store(slot.batch, headers_));
      AddSkipsOfBlock(slot.tally.skips, lines_, skips_);
      lines_ += slot.tally.lines;
      headers_ += slot.tally.headers;
      ended_ = slot.tally.ends_table;
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(RunPipeline({slots_.size(), take, parse, finish}));
    RETURN_IF_ERROR(reader_.status());
    if (!more) CountCutBySpreadsheet(lines_, skips_);
    return more;
  }

  const Skips& skips() const { return skips_; }

 private:
  struct Slot {
    template <typename... Arguments>
    explicit Slot(const Arguments&... arguments) : batch(arguments...) {}

    Batch batch;
    bool cut = false;
    BlockTally tally;
  };

  ByteStream& stream_;
  LineReader reader_;
  std::deque<Slot> slots_;
  // Of the blocks that have been stored.
  int64_t lines_ = 0;
  int64_t headers_ = 0;
  bool ended_ = false;
  Skips skips_;
};

}  // namespace purlin
