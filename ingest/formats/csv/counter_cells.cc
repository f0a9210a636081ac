#include "ingest/formats/csv/counter_cells.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/digits.h"
#include "base/numbers.h"
#include "base/vectorised.h"

namespace purlin {
namespace {

constexpr size_t kFieldsAtOnce = 128;

// Turns up to kFieldsAtOnce fields into cells, with kNull for those that are not one to eight
// digits, and returns whether there are any of those. `ends` begins with the end of the field
// before the first. It reads up to eight bytes from the start of each, and may overwrite
// kSpareCells more cells.
PURLIN_VECTORISED bool ParseShortNumbers(std::string_view text, const uint32_t* ends, size_t count,
                                         int32_t* cells) {
  constexpr size_t kLanes = CounterCells::kSpareCells + 1;
  using Words = uint64_t __attribute__((vector_size(8 * kLanes)));
  using Halves = uint32_t __attribute__((vector_size(8 * kLanes)));
  using Quarters = uint16_t __attribute__((vector_size(8 * kLanes)));
  constexpr auto kPointZero = std::bit_cast<uint16_t>(std::array{'.', '0'});
  std::array<uint64_t, kFieldsAtOnce + kLanes> words;
  std::array<uint16_t, kFieldsAtOnce> tails;
  std::array<uint32_t, kFieldsAtOnce + kLanes> sizes;
  const char* const line = text.data();
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) {
    words[i] = LoadWord(line + ends[i] + 1);
    tails[i] = LoadWord<uint16_t>(line + ends[i + 1] - 2);
  }
  for (size_t i = 0; i < count; ++i) {
    sizes[i] = ends[i + 1] - ends[i] - (tails[i] == kPointZero ? 3 : 1);
  }
  std::fill_n(&words[count], kLanes, '0');
  std::fill_n(&sizes[count], kLanes, 1);
  Words any_faults = {};
  for (size_t i = 0; i < count; i += kLanes) {
    Words word;
    std::memcpy(&word, &words[i], sizeof(word));
    const Words size = {sizes[i], sizes[i + 1], sizes[i + 2], sizes[i + 3]};
    word = (word ^ EachByte('0')) << ((8 - size) * 8 & 63);
    const Words faults = (((word + EachByte(0x80 - 10)) | word) & EachByte(0x80)) | (size - 1) >> 3;
    any_faults |= faults;
    // As in ValueOfDigits, with the narrow products that vectors have.
    const Quarters twos = reinterpret_cast<Quarters>(word) * (1 + (10 << 8)) >> 8;
    const Halves fours = reinterpret_cast<Halves>(twos) * (1 + (100 << 16)) >> 16;
    const Halves all =
        fours * 10000 + reinterpret_cast<Halves>(reinterpret_cast<Words>(fours) >> 32);
    const auto wide =
        reinterpret_cast<Halves>(faults == 0 ? reinterpret_cast<Words>(all) : Words{} + (1U << 31));
    const Halves packed = __builtin_shufflevector(wide, wide, 0, 2, 4, 6, 0, 2, 4, 6);
    std::memcpy(cells + i, &packed, kLanes * sizeof(int32_t));
  }
  return (any_faults[0] | any_faults[1] | any_faults[2] | any_faults[3]) != 0;
}

}  // namespace

void CounterCells::Reserve(size_t rows) {
  if (rows <= room_) return;
  room_ = std::max(rows, 2 * room_);
  auto cells = std::make_unique_for_overwrite<int32_t[]>(room_ * counters_ + kSpareCells);
  std::copy_n(cells_.get(), rows_ * counters_, cells.get());
  cells_ = std::move(cells);
}

void CounterCells::Set(size_t counter, double value) {
  int32_t& cell = cells_[rows_ * counters_ + counter];
  if (std::isnan(value)) {
    cell = kNull;
  } else if (value >= 0 && value <= INT32_MAX && value == static_cast<int32_t>(value)) {
    cell = static_cast<int32_t>(value);
  } else {
    cell = ~static_cast<int32_t>(others_.size());
    others_.push_back(value);
  }
}

void CounterCells::SetWholeNumbers(size_t counter, std::string_view line,
                                   std::span<const uint32_t> ends, size_t field, size_t count,
                                   std::vector<uint32_t>& left) {
  left.clear();
  int32_t* const cells = &cells_[rows_ * counters_ + counter];
  const auto parse_singly = [&](size_t i) {
    const size_t start = field + i == 0 ? 0 : ends[field + i - 1] + 1;
    std::string_view text(line.data() + start, ends[field + i] - start);
    if (text.empty()) return Set(counter + i, kNullDouble);
    if (text.ends_with(".0")) text.remove_suffix(2);
    if (const std::optional<int64_t> whole = ParseDigits(text)) {
      Set(counter + i, static_cast<double>(*whole));
    } else {
      left.push_back(i);
    }
  };
  // The quick way reads a little around each field, so it is not for those at the line's ends.
  size_t i = 0;
  for (; i < count && (field + i == 0 || ends[field + i] < 2); ++i) parse_singly(i);
  size_t inner = count;
  while (inner > i && ends[field + inner - 2] + 1 + sizeof(uint64_t) > line.size()) --inner;
  for (; i < inner; i = std::min(i + kFieldsAtOnce, inner)) {
    const size_t some = std::min(kFieldsAtOnce, inner - i);
    if (!ParseShortNumbers(line, &ends[field + i - 1], some, cells + i)) continue;
    for (size_t k = i; k < i + some; ++k) {
      if (cells[k] == kNull) parse_singly(k);
    }
  }
  for (; i < count; ++i) parse_singly(i);
}

double CounterCells::Value(int32_t cell) const {
  if (cell == kNull) return kNullDouble;
  return cell >= 0 ? cell : others_[~cell];
}

}  // namespace purlin
