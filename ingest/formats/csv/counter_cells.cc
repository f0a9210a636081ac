#include "ingest/formats/csv/counter_cells.h"

#include <cmath>
#include <cstring>

#include "base/numbers.h"

namespace purlin {
namespace {

constexpr uint64_t EachByte(uint8_t byte) { return byte * uint64_t{0x0101010101010101}; }

// One to eight characters as the values of digits, with zeros before them.
uint64_t LoadDigits(const char* text, size_t size) {
  uint64_t word = 0;
  std::memcpy(&word, text, sizeof(word));
  return (word ^ EachByte('0')) << (64 - 8 * size);
}

bool AreDigits(uint64_t word) {
  return (((word + EachByte(0x80 - 10)) | word) & EachByte(0x80)) == 0;
}

// Neighbours are joined into twos, fours, then all.
uint64_t ValueOfDigits(uint64_t word) {
  word = (word * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
  word = (word * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
  return word * (1 + (uint64_t{10000} << 32)) >> 32;
}

}  // namespace

void CounterCells::Clear(size_t max_rows) {
  const size_t tiles = (max_rows + kTileRows - 1) / kTileRows * counters_;
  if (tiles_.size() < tiles) tiles_.resize(tiles);
  for (std::vector<Other>& others : others_) others.clear();
}

void CounterCells::Set(size_t row, size_t counter, double value) {
  uint32_t& cell = TileOf(row, counter).cells[row % kTileRows];
  if (std::isnan(value)) {
    cell = kNull;
  } else if (value >= 0 && value < kAmongOthers && value == static_cast<uint32_t>(value)) {
    cell = static_cast<uint32_t>(value);
  } else {
    cell = kAmongOthers;
    others_[counter].push_back({row, value});
  }
}

size_t CounterCells::SetWholeNumbers(size_t row, size_t counter, std::string_view line,
                                     uint32_t start, std::span<const uint32_t> ends) {
  Tile* const tiles = &TileOf(row, counter);
  size_t i = 0;
  for (; i < ends.size(); start = ends[i++] + 1) {
    const char* const field = line.data() + start;
    size_t size = ends[i] - start;
    const size_t tail = std::max<size_t>(size, 3) - 2;
    size -= 2 * static_cast<size_t>((size > 2) & (std::memcmp(field + tail, ".0", 2) == 0));
    if (size - 1 < 8) [[likely]] {
      const uint64_t word = LoadDigits(field, size);
      if (!AreDigits(word)) break;
      tiles[i].cells[row % kTileRows] = ValueOfDigits(word);
    } else if (size == 0) {
      tiles[i].cells[row % kTileRows] = kNull;
    } else {
      if (size > 16) break;
      const uint64_t high = LoadDigits(field, size - 8);
      const uint64_t low = LoadDigits(field + size - 8, 8);
      if (!AreDigits(high) || !AreDigits(low)) break;
      Set(row, counter + i,
          static_cast<double>(ValueOfDigits(high) * 100'000'000 + ValueOfDigits(low)));
    }
  }
  return i;
}

template <typename Value>
void CounterCells::Widen(size_t counter, Value null, std::span<Value> values) const {
  const auto widen = [null](uint32_t cell) { return cell == kNull ? null : Value(cell); };
  const Tile* tile = tiles_.data() + counter;
  for (size_t row = 0; row < values.size(); row += kTileRows) {
    const Tile& current = tile[row / kTileRows * counters_];
    if (counter + 2 < counters_) __builtin_prefetch(&current + 2);
    if (row + kTileRows <= values.size()) {
      for (size_t i = 0; i < kTileRows; ++i) values[row + i] = widen(current.cells[i]);
    } else {
      for (size_t i = 0; row + i < values.size(); ++i) values[row + i] = widen(current.cells[i]);
    }
  }
}

void CounterCells::Read(size_t counter, std::span<double> values) const {
  Widen(counter, kNullDouble, values);
  for (const auto& [row, value] : others_[counter]) {
    // The row may have been given up, or written again.
    if (row < values.size() &&
        tiles_[row / kTileRows * counters_ + counter].cells[row % kTileRows] == kAmongOthers) {
      values[row] = value;
    }
  }
}

EncodedGroup CounterCells::Encode(size_t rows) const {
  EncodedGroup group;
  std::vector<int64_t> integers(rows);
  std::vector<double> numbers(rows);
  for (size_t counter = 0; counter < counters_; ++counter) {
    if (others_[counter].empty()) {
      Widen<int64_t>(counter, kNullInt, integers);
      group.AddColumn<int64_t>(integers);
    } else {
      Read(counter, numbers);
      group.AddColumn<double>(numbers);
    }
  }
  return group;
}

}  // namespace purlin
