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

// For each byte, the places of its set bits.
constexpr auto kPlacesOfBits = [] {
  std::array<std::array<uint32_t, 8>, 256> places{};
  for (unsigned byte = 0; byte < places.size(); ++byte) {
    for (unsigned bits = byte, i = 0; bits != 0; bits &= bits - 1) {
      places[byte][i++] = std::countr_zero(bits);
    }
  }
  return places;
}();

// Writes `first` plus the place of each set bit, and returns the end of those. It writes up to
// eight more, which spares the processor a guess at each one.
uint32_t* WriteOffsets(uint64_t bits, uint32_t first, uint32_t* out) {
  constexpr int kFew = 4;
  if (const int count = std::popcount(bits); count <= kFew) {
#pragma GCC unroll 4
    for (int i = 0; i < kFew; ++i, bits &= bits - 1) {
      out[i] = first + std::countr_zero(bits | uint64_t{1} << 63);
    }
    return out + count;
  }
  using Offsets = uint32_t __attribute__((vector_size(32)));
  Offsets base = Offsets{} + first;
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i, bits >>= 8, base += 8) {
    Offsets offsets;
    std::memcpy(&offsets, &kPlacesOfBits[bits & 0xff], sizeof(offsets));
    offsets += base;
    std::memcpy(out, &offsets, sizeof(offsets));
    out += std::popcount(bits & 0xff);
  }
  return out;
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
    out = WriteOffsets(delimiters, at, out);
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
