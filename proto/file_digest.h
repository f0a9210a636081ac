// What senders and workers agree on about SourceFile.digest.
#pragma once

#include <string_view>

namespace purlin {

// Starts the digest of a shard that stands in for a file which could not be read. Stored.
inline constexpr std::string_view kUnreadableDigest = "unreadable ";

}  // namespace purlin
