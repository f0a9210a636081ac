// What the tables call each TimeKind. The page knows these names (web/src/diagnosis/kinds.ts).
#pragma once

#include <array>
#include <string_view>

#include "analysis/replay/rank_graph.h"

namespace purlin {

inline constexpr std::array<std::string_view, kTimeKinds> kTimeKindNames = {
    "kernels",   "communication", "copies",         "issuing work",        "host code",   "input",
    "allocator", "synchronising", "launch latency", "a rank's late start", "not recorded"};

}  // namespace purlin
