// The kernels of a replayed graph have no operators above them. This lends them the operators that
// ran when the graph was captured, in a capture trace or earlier in the same trace.
#pragma once

#include "analysis/operators/activity.h"

namespace purlin {

// Adds a copy of those operators for each replay, and makes them the events' owners. A replay that
// matches no capture keeps its launch call as the owner.
absl::Status AttributeGraphReplays(const Rank& rank, Activity& activity);

}  // namespace purlin
