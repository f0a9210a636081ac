// Table 0.2: a row for each launch, rank by rank.
#pragma once

#include <memory>

#include "analysis/kernels/top_kernels.h"

namespace purlin {

// The table is streamed, and holds on to `workload` and `keeps`: the latter must own what it
// reads. `launches` is how many it keeps (TopKernels::launches).
Table& AddDispatchList(std::shared_ptr<const Workload> workload, KeepsLaunch keeps,
                       int64_t launches, bool with_timestamps, Report& report);

}  // namespace purlin
