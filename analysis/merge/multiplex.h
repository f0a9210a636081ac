// Iteration multiplexing: one run, in which successive launches of a kernel carry successive sets
// of counters. Each launch borrows the sets that it lacks from its neighbours, as rocprof-compute
// does: from the next launch of its round that has them, or else from the last one before it.
#pragma once

#include "analysis/merge/rank.h"

namespace purlin {

// Points the counters of a multiplexed pass at new passes, whose rows are the borrowed ones. A
// kernel with fewer launches than there are sets gets no counters. Other ranks are left alone.
absl::Status FillMultiplexedCounters(Rank& rank);

}  // namespace purlin
