// Stable hashes (XXH3), for checksums and for telling whether bytes have changed. Frozen: both end
// up on disk. Neither resists a deliberate forgery.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"

namespace purlin {

uint64_t Checksum(std::string_view bytes);

// 32 hexadecimal digits.
std::string Digest(std::string_view bytes);
absl::StatusOr<std::string> DigestOfFile(const std::string& path);

}  // namespace purlin
