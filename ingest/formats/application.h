// What a shard says about its process, besides its rank.
#pragma once

#include <string_view>

namespace purlin {

// Frozen: a property of shards. It is how a file that merges several processes names one of them,
// where the name is not a rank. Shards of two files with the same value are of one process.
inline constexpr std::string_view kApplicationProperty = "application";

// Frozen: a property of the shards of a PyTorch trace that was merged from several.
inline constexpr std::string_view kMergedTraceProperty = "merged_trace";

// Frozen: a property of a shard that only says that its process has no GPU events.
inline constexpr std::string_view kCpuOnlyProperty = "cpu_only";

}  // namespace purlin
