// Whole numbers read eight digits at a time, for the readers' inner loops.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace purlin {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t EachByte(uint8_t byte) { return byte * uint64_t{0x0101010101010101}; }

// The first byte of the text is the lowest of the result.
template <typename Word = uint64_t>
Word LoadWord(const char* text) {
  Word word = 0;
  std::memcpy(&word, text, sizeof(word));
  return word;
}

// These two take eight characters, each without the bits of '0'.
// The lowest bit that is set lies in the first character that is no digit.
constexpr uint64_t NonDigits(uint64_t word) {
  return ((word + EachByte(0x80 - 10)) | word) & EachByte(0x80);
}

// Neighbours are joined into twos, fours, then all.
constexpr uint64_t ValueOfDigits(uint64_t word) {
  word = (word * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
  word = (word * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
  return word * (1 + (uint64_t{10000} << 32)) >> 32;
}

// One to 18 digits, and nothing else. It reads no byte outside of `text`.
inline std::optional<int64_t> ParseDigits(std::string_view text) {
  const char* at = text.data();
  const size_t size = text.size();
  if (size - 1 >= 18) return std::nullopt;
  const size_t leading = (size - 1) % 8 + 1;
  uint64_t word = 0;
  if (size >= 8) {
    word = LoadWord(at);
  } else if (size >= 4) {
    word = LoadWord<uint32_t>(at) | uint64_t{LoadWord<uint32_t>(at + size - 4)} << 8 * (size - 4);
  } else {
    for (const size_t i : {size_t{0}, size / 2, size - 1}) {
      word |= uint64_t{LoadWord<uint8_t>(at + i)} << 8 * i;
    }
  }
  word = (word ^ EachByte('0')) << (64 - 8 * leading);
  uint64_t faults = NonDigits(word);
  uint64_t value = ValueOfDigits(word);
  for (size_t i = leading; i < size; i += 8) {
    word = LoadWord(at + i) ^ EachByte('0');
    faults |= NonDigits(word);
    value = value * 100'000'000 + ValueOfDigits(word);
  }
  return faults == 0 ? std::optional<int64_t>(value) : std::nullopt;
}

}  // namespace purlin
