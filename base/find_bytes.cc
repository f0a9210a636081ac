#include "base/find_bytes.h"

#include <bit>
#include <cstring>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/find_bytes.cc"
#include <hwy/foreach_target.h>  // must come first
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace purlin::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// `size` is a multiple of 64, and `out` has room for as many offsets.
uint32_t* FindInBlocks(const uint8_t* text, size_t size, uint8_t byte, uint32_t* out) {
  const hn::CappedTag<uint8_t, 64> tag;
  const auto wanted = hn::Set(tag, byte);
  for (size_t block = 0; block < size; block += 64) {
    uint64_t found = 0;
    for (size_t i = 0; i < 64; i += hn::Lanes(tag)) {
      uint64_t bits = 0;
      hn::StoreMaskBits(tag, hn::Eq(hn::LoadU(tag, text + block + i), wanted),
                        reinterpret_cast<uint8_t*>(&bits));
      found |= bits << i;
    }
    // Eight at a time whether or not there are so many, which spares a guess at each one.
    uint32_t* const end = out + std::popcount(found);
    for (; out < end; out += 8) {
#pragma GCC unroll 8
      for (size_t i = 0; i < 8; ++i, found &= found - 1) out[i] = block + std::countr_zero(found);
    }
    out = end;
  }
  return out;
}

}  // namespace purlin::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace purlin {

HWY_EXPORT(FindInBlocks);

std::span<const uint32_t> FindBytes(std::string_view text, char byte,
                                    std::vector<uint32_t>& buffer) {
  if (buffer.size() <= text.size()) buffer.resize(text.size() + 1);
  const size_t in_blocks = text.size() / 64 * 64;
  uint32_t* out = HWY_DYNAMIC_DISPATCH(FindInBlocks)(reinterpret_cast<const uint8_t*>(text.data()),
                                                     in_blocks, byte, buffer.data());
  for (size_t i = in_blocks; i < text.size(); ++i) {
    if (text[i] == byte) *out++ = i;
  }
  *out++ = text.size();
  return {buffer.data(), out};
}

}  // namespace purlin
#endif
