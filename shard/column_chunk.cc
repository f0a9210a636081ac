#include "shard/column_chunk.h"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>

#include "base/digest.h"
#include "base/numbers.h"
#include "base/vectorised.h"
#include "shard/raw_bytes.h"

namespace purlin {
namespace {

static_assert(std::endian::native == std::endian::little, "shards are little-endian");

// Frozen: the first byte of a chunk. Its low four bits are the width of a value in bytes.
constexpr uint8_t kWidthBits = 0x0f;
constexpr uint8_t kHasNulls = 0x10;  // offset 0 is null, and the base lies one below the minimum
constexpr uint8_t kDoubles = 0x20;
constexpr size_t kHeadBytes = 1 + sizeof(int64_t);
constexpr size_t kChecksumBytes = sizeof(uint32_t);

using Payload = std::array<char, kRowsPerGroup * sizeof(int64_t)>;

void AppendCompressed(std::string_view bytes, std::string& out) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  const size_t start = out.size();
  const size_t room = ZSTD_compressBound(bytes.size());
  out.resize(start + room);
  // With this much room, compression cannot fail.
  out.resize(start +
             ZSTD_compressCCtx(context.get(), &out[start], room, bytes.data(), bytes.size(), 1));
}

absl::Status DecompressExactly(std::string_view compressed, std::span<char> out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  const size_t size = ZSTD_decompressDCtx(context.get(), out.data(), out.size(), compressed.data(),
                                          compressed.size());
  return size == out.size() ? absl::OkStatus() : DataLoss("a block does not decompress");
}

void AppendChecksumFrom(size_t start, std::string& out) {
  AppendRaw(static_cast<uint32_t>(Checksum(std::string_view(out).substr(start))), out);
}

absl::StatusOr<std::string_view> Verified(std::string_view bytes) {
  if (bytes.size() < kChecksumBytes) return DataLoss("a block is too short");
  const std::string_view body = bytes.substr(0, bytes.size() - kChecksumBytes);
  if (ReadRaw<uint32_t>(&bytes[body.size()]) != static_cast<uint32_t>(Checksum(body))) {
    return DataLoss("a block has a wrong checksum");
  }
  return body;
}

void AppendEncoded(uint8_t kind, int64_t base, std::string_view payload, std::string& out) {
  const size_t start = out.size();
  AppendRaw(kind, out);
  AppendRaw(base, out);
  if (!payload.empty()) AppendCompressed(payload, out);
  AppendChecksumFrom(start, out);
}

// Calls `visit` with a zero of the unsigned type that is `width` bytes wide.
template <typename Visit>
void WithWidth(size_t width, Visit visit) {
  if (width == 1) visit(uint8_t{});
  if (width == 2) visit(uint16_t{});
  if (width == 4) visit(uint32_t{});
  if (width == 8) visit(uint64_t{});
}

struct Layout {
  uint8_t kind;
  int64_t base;
};

template <typename Integer>
Layout NarrowFrom(std::span<const Integer> values, Payload& payload) {
  using Unsigned = std::make_unsigned_t<Integer>;
  // The null is the lowest integer, so one less wraps round to the highest.
  constexpr Integer kLowest = std::numeric_limits<Integer>::min();
  Integer highest = kLowest;
  Integer lowest = std::numeric_limits<Integer>::max();
  Integer below_lowest_value = lowest;
  for (const Integer value : values) {
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
    below_lowest_value =
        std::min(below_lowest_value, static_cast<Integer>(static_cast<Unsigned>(value) - 1));
  }
  const bool has_nulls = lowest == kLowest;
  if (lowest >= highest) return {has_nulls ? kHasNulls : uint8_t{0}, has_nulls ? 0 : lowest};
  const Integer base = has_nulls ? below_lowest_value : lowest;
  const auto offset_of = [base](Unsigned value) { return value - static_cast<Unsigned>(base); };
  const size_t width = std::bit_ceil((std::bit_width(offset_of(highest)) + 7U) / 8);
  WithWidth(width, [&](auto zero) {
    for (size_t i = 0; i < values.size(); ++i) {
      const auto offset =
          static_cast<decltype(zero)>(values[i] == kLowest ? 0 : offset_of(values[i]));
      std::memcpy(&payload[i * sizeof(zero)], &offset, sizeof(zero));
    }
  });
  return {static_cast<uint8_t>(width | (has_nulls ? kHasNulls : 0)), base};
}

PURLIN_VECTORISED Layout Narrow(std::span<const int64_t> values, Payload& payload) {
  return NarrowFrom(values, payload);
}

PURLIN_VECTORISED Layout Narrow(std::span<const int32_t> values, Payload& payload) {
  return NarrowFrom(values, payload);
}

template <typename Integer>
void AppendIntegers(std::span<const Integer> values, std::string& out) {
  Payload payload;
  const Layout layout = Narrow(values, payload);
  AppendEncoded(layout.kind, layout.base,
                {payload.data(), values.size() * (layout.kind & kWidthBits)}, out);
}

// False if some value is not a whole number that a double holds exactly.
PURLIN_VECTORISED bool ToIntegers(std::span<const double> values, int64_t* integers) {
  uint64_t misfits = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double value = values[i];
    const bool null = std::isnan(value);
    const auto whole = static_cast<int64_t>(std::abs(value) <= 0x1p53 ? value : 0);
    misfits |=
        static_cast<uint64_t>(!null) & static_cast<uint64_t>(static_cast<double>(whole) != value);
    integers[i] = null ? kNullInt : whole;
  }
  return misfits == 0;
}

template <typename Value>
void WidenAs(Layout layout, const Payload& payload, Value null, std::span<Value> values) {
  const bool has_nulls = (layout.kind & kHasNulls) != 0;
  const size_t width = layout.kind & kWidthBits;
  if (width == 0) std::ranges::fill(values, has_nulls ? null : static_cast<Value>(layout.base));
  WithWidth(width, [&](auto zero) {
    // Few processors convert 64-bit integers in vectors. This sum of doubles is exact.
    if constexpr (std::is_same_v<Value, double> && sizeof(zero) < sizeof(int64_t)) {
      if (layout.base >= 0 && layout.base < int64_t{1} << 52) {
        const auto base = static_cast<double>(layout.base);
        for (size_t i = 0; i < values.size(); ++i) {
          const double offset = ReadRaw<decltype(zero)>(&payload[i * sizeof(zero)]);
          values[i] = has_nulls && offset == 0 ? null : base + offset;
        }
        return;
      }
    }
    for (size_t i = 0; i < values.size(); ++i) {
      const uint64_t offset = ReadRaw<decltype(zero)>(&payload[i * sizeof(zero)]);
      const auto value = static_cast<int64_t>(static_cast<uint64_t>(layout.base) + offset);
      values[i] = has_nulls && offset == 0 ? null : static_cast<Value>(value);
    }
  });
}

PURLIN_VECTORISED void Widen(Layout layout, const Payload& payload, std::span<int64_t> values) {
  WidenAs(layout, payload, kNullInt, values);
}

PURLIN_VECTORISED void Widen(Layout layout, const Payload& payload, std::span<double> values) {
  WidenAs(layout, payload, kNullDouble, values);
}

absl::StatusOr<Layout> OpenChunk(std::string_view chunk, size_t rows, Payload& payload) {
  ASSIGN_OR_RETURN(chunk, Verified(chunk));
  if (chunk.size() < kHeadBytes || rows > kRowsPerGroup) return DataLoss("a column is malformed");
  const Layout layout = {static_cast<uint8_t>(chunk[0]), ReadRaw<int64_t>(&chunk[1])};
  const size_t width = layout.kind & kWidthBits;
  const bool integers =
      (layout.kind & ~(kWidthBits | kHasNulls)) == 0 && (width == 0 || std::has_single_bit(width));
  if (!integers && layout.kind != (kDoubles | sizeof(double))) {
    return DataLoss("a column has an unknown encoding");
  }
  if (width > 0) {
    RETURN_IF_ERROR(DecompressExactly(chunk.substr(kHeadBytes), {payload.data(), rows * width}));
  }
  return layout;
}

}  // namespace

void AppendChunk(std::span<const int64_t> values, std::string& out) { AppendIntegers(values, out); }
void AppendChunk(std::span<const int32_t> values, std::string& out) { AppendIntegers(values, out); }

void AppendChunk(std::span<const double> values, std::string& out) {
  std::array<int64_t, kRowsPerGroup> integers;
  if (ToIntegers(values, integers.data())) {
    AppendChunk(std::span(integers).first(values.size()), out);
  } else {
    AppendEncoded(kDoubles | sizeof(double), 0,
                  {reinterpret_cast<const char*>(values.data()), values.size_bytes()}, out);
  }
}

absl::Status DecodeChunk(std::string_view chunk, std::span<int64_t> values) {
  Payload payload;
  ASSIGN_OR_RETURN(const Layout layout, OpenChunk(chunk, values.size(), payload));
  if ((layout.kind & kDoubles) != 0) return DataLoss("a column of integers holds fractions");
  Widen(layout, payload, values);
  return absl::OkStatus();
}

absl::Status DecodeChunk(std::string_view chunk, std::span<double> values) {
  Payload payload;
  ASSIGN_OR_RETURN(const Layout layout, OpenChunk(chunk, values.size(), payload));
  if ((layout.kind & kDoubles) != 0) {
    std::memcpy(values.data(), payload.data(), values.size_bytes());
  } else {
    Widen(layout, payload, values);
  }
  return absl::OkStatus();
}

void AppendPacked(std::string_view bytes, std::string& out) {
  const size_t start = out.size();
  AppendCompressed(bytes, out);
  AppendChecksumFrom(start, out);
}

absl::StatusOr<std::string> Unpack(std::string_view packed, size_t max_bytes) {
  ASSIGN_OR_RETURN(packed, Verified(packed));
  // zstd's two error values are larger than any limit.
  const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > max_bytes) return DataLoss("a block is malformed, or above %d bytes", max_bytes);
  std::string bytes(size, '\0');
  RETURN_IF_ERROR(DecompressExactly(packed, bytes));
  return bytes;
}

}  // namespace purlin
