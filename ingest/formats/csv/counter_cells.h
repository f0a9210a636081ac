// The counter values of one row group, written row by row and read column by column.
//
// Moving them to memory and back is most of the cost of a wide file. So a value takes four bytes
// if it can, and a cache line holds one counter of neighbouring rows.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "shard/shard_writer.h"

namespace purlin {

class CounterCells {
 public:
  explicit CounterCells(size_t counters) : counters_(counters), others_(counters) {}

  void Clear(size_t max_rows);
  // A cell may be set again.
  void Set(size_t row, size_t counter, double value);

  // Sets the cells from `counter` on, while fields are empty or such as "123" and "123.0". The
  // first field starts at `start` in `line`, and each ends at its entry of `ends`. Returns how many
  // it took. Reads up to kPadding bytes past the line.
  size_t SetWholeNumbers(size_t row, size_t counter, std::string_view line, uint32_t start,
                         std::span<const uint32_t> ends);
  static constexpr size_t kPadding = 16;

  // The first values.size() rows.
  void Read(size_t counter, std::span<double> values) const;
  EncodedGroup Encode(size_t rows) const;

 private:
  // A tile of four-byte cells fills one cache line of 64 bytes.
  static constexpr size_t kTileRows = 16;
  static constexpr uint32_t kNull = UINT32_MAX;
  static constexpr uint32_t kAmongOthers = UINT32_MAX - 1;

  struct alignas(64) Tile {
    uint32_t cells[kTileRows];
  };
  struct Other {
    size_t row;
    double value;
  };

  Tile& TileOf(size_t row, size_t counter) { return tiles_[row / kTileRows * counters_ + counter]; }
  template <typename Value>
  void Widen(size_t counter, Value null, std::span<Value> values) const;

  size_t counters_;
  std::vector<Tile> tiles_;
  std::vector<std::vector<Other>> others_;  // by counter: the values that do not fit a cell
};

}  // namespace purlin
