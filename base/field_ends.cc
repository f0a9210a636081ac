#include "base/field_ends.h"

#include <array>
#include <bit>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/vectorised.h"

namespace purlin {
namespace {

constexpr size_t kMaskBytes = 64;

// Bit i says whether block[i] is `byte`.
uint64_t MaskOf(const char* block, char byte) {
  using Bytes = char __attribute__((vector_size(16)));
  uint64_t mask = 0;
#pragma GCC unroll 4
  for (size_t at = 0; at < kMaskBytes; at += sizeof(Bytes)) {
    Bytes bytes;
    std::memcpy(&bytes, block + at, sizeof(bytes));
#ifdef __SSE2__
    mask |= static_cast<uint64_t>(_mm_movemask_epi8(std::bit_cast<__m128i>(bytes == byte))) << at;
#else
    const auto [low, high] = std::bit_cast<std::array<uint64_t, 2> >(bytes == byte);
    const auto gather = [](uint64_t half) {
      return (half & 0x8040201008040201) * 0x0101010101010101 >> 56;
    };
    mask |= (gather(low) | gather(high) << 8) << at;
#endif
  }
  return mask;
}

// Bit i is the parity of the bits up to i.
uint64_t RunningParity(uint64_t bits) {
#pragma GCC unroll 6
  for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
}

// The end of the offsets, or null. `out` has room for line.size() + 8 of them.
PURLIN_VECTORISED uint32_t* WriteFieldEnds(std::string_view line, char delimiter, uint32_t* out) {
  std::array<char, kMaskBytes> padded;
  const bool is_short = line.size() < kMaskBytes;
  if (is_short) {
    padded.fill(0);
    line.copy(padded.data(), line.size());
  }
  uint64_t in_quotes = 0;  // all bits or none
  uint64_t after_delimiter = 1;
  uint64_t after_closing = 0;
  for (uint32_t at = 0; at < line.size(); at += kMaskBytes) {
    // The last block overlaps the one before it.
    const size_t beyond = kMaskBytes - std::min(kMaskBytes, line.size() - at);
    const size_t overlap = is_short ? 0 : beyond;
    const char* const block = is_short ? padded.data() : line.data() + at - overlap;
    uint64_t delimiters = MaskOf(block, delimiter) >> overlap;
    const uint64_t quotes = MaskOf(block, '"') >> overlap;
    if ((quotes | in_quotes | after_closing) != 0) {
      const uint64_t quoted = RunningParity(quotes) ^ in_quotes;
      const uint64_t closing = quotes & ~quoted;
      delimiters &= ~quoted;
      const uint64_t opens_late = quotes & quoted & ~(delimiters << 1 | after_delimiter);
      const uint64_t closes_early = (closing << 1 | after_closing) & ~delimiters;
      if (((opens_late | closes_early) << beyond) != 0) return nullptr;
      in_quotes = -(quoted >> 63);
      after_closing = closing >> 63;
    }
    after_delimiter = delimiters >> 63;
    // Several at a time whether or not there are so many, which spares a guess at each one.
    uint32_t* const end = out + std::popcount(delimiters);
    for (; out < end; out += 6) {
#pragma GCC unroll 6
      for (size_t i = 0; i < 6; ++i, delimiters &= delimiters - 1) {
        out[i] = at + std::countr_zero(delimiters | uint64_t{1} << 63);
      }
    }
    out = end;
  }
  *out++ = line.size();
  return in_quotes == 0 ? out : nullptr;
}

}  // namespace

std::span<const uint32_t> FindFieldEnds(std::string_view line, char delimiter,
                                        std::vector<uint32_t>& buffer) {
  if (buffer.size() < line.size() + 8) buffer.resize(line.size() + 8);
  uint32_t* const end = WriteFieldEnds(line, delimiter, buffer.data());
  return {buffer.data(), end == nullptr ? buffer.data() : end};
}

}  // namespace purlin
