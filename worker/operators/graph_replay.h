// The kernels of a replayed graph have no operators above them. This lends them the operators that
// ran when the graph was captured, in a capture trace or earlier in the same trace.
#pragma once

#include <span>
#include <vector>

#include "worker/operators/activity.h"

namespace purlin {

// Adds a copy of those operators for each replay, and makes them the events' owners. A replay that
// matches no capture keeps its launch call as the owner.
absl::Status AttributeGraphReplays(const Rank& rank, Activity& activity);

// For each replayed name, its position among the captured ones, or -1. A captured name of 0 is
// unknown, and fits any. Either side may have launches that the other lacks, and launches on
// several streams may run in another order.
std::vector<int32_t> AlignLaunches(std::span<const TextId> captured,
                                   std::span<const TextId> replayed);

}  // namespace purlin
