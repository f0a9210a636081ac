// The values of one column in one row group, as stored (docs/storage.md): integers as offsets from
// their minimum in the narrowest width, then zstd, then a checksum.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/status.h"

namespace purlin {

// Frozen: no stored group is longer.
inline constexpr size_t kRowsPerGroup = 2048;

// Nulls are kNullInt and NaN. Doubles that are all whole numbers are stored as integers.
void AppendChunk(std::span<const int64_t> values, std::string& out);
void AppendChunk(std::span<const double> values, std::string& out);
// The same bytes as for wider integers. The null is INT32_MIN.
void AppendChunk(std::span<const int32_t> values, std::string& out);

// `values` must have the size of the group. Any chunk decodes to doubles.
absl::Status DecodeChunk(std::string_view chunk, std::span<int64_t> values);
absl::Status DecodeChunk(std::string_view chunk, std::span<double> values);

// Any bytes, compressed and checksummed in the same way.
void AppendPacked(std::string_view bytes, std::string& out);
absl::StatusOr<std::string> Unpack(std::string_view packed, size_t max_bytes);

}  // namespace purlin
