// A workload as one trace for Perfetto's viewer: a process for each rank, with its threads' ranges,
// operators and calls, its streams' kernels and copies, and a flow from each launch to its work.
#pragma once

#include <functional>
#include <string_view>

#include "base/status.h"
#include "shard/workload.h"

namespace purlin {

// Gives `sink` the trace in pieces, and holds one rank at a time.
absl::Status WritePerfettoTrace(const Workload& workload,
                                const std::function<absl::Status(std::string_view)>& sink);

}  // namespace purlin
