// The table of program-counter samples. Frozen: these names are stored. Any column may be absent,
// and any value null.
#pragma once

#include <string_view>

#include "shard/shard_schema.h"

namespace purlin::schema {

// One row per sample, in any order, in the shard that holds the sampled launches: kDispatch,
// kKernel (text; null if that launch was not recorded) and the columns below.
inline constexpr std::string_view kPcSamples = "pc_samples";
inline constexpr std::string_view kCodeObject = "code_object";   // private to one process
inline constexpr std::string_view kOffset = "offset";            // bytes into the code object
inline constexpr std::string_view kInstruction = "instruction";  // text
inline constexpr std::string_view kSourceLine = "source_line";   // text
// Stochastic samples only; both are null in host-trap samples.
inline constexpr std::string_view kIssued = "issued";             // 1 or 0
inline constexpr std::string_view kStallReason = "stall_reason";  // text, such as WAITCNT

}  // namespace purlin::schema
