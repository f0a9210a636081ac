// How a file that merges several processes names one of them, where the name is not a rank.
#pragma once

#include <string_view>

namespace purlin {

// Frozen: a property of shards. Shards of two files with the same value are of one process.
inline constexpr std::string_view kApplicationProperty = "application";

}  // namespace purlin
