// The start of a file, by which its format is told.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace purlin {

// Room for a header that names the most counters allowed (65,536), at 64 bytes a name.
inline constexpr size_t kMaxHeadBytes = 4 << 20;

// As InputFile::head. That of a table takes in its header and first row, up to kMaxHeadBytes.
absl::StatusOr<std::string> ReadHead(const std::string& location);

// The name of a compression that cannot be undone, if the file has one; else empty.
std::string_view UnsupportedCompressionOf(std::string_view head);

}  // namespace purlin
