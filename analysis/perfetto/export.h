// A workload as one trace for Perfetto's viewer: a process for each rank, with its threads' ranges,
// operators and calls, its streams' kernels and copies, and a flow from each launch to its work.
#pragma once

#include <span>
#include <string>

#include "report/report.h"
#include "shard/workload.h"

namespace purlin {

// Each of `ranks` lists numbers and spans, as "0,4-7" does; with none, all ranks are written. The
// trace is made when the attachment is read, one rank at a time.
absl::StatusOr<Attachment> PerfettoTrace(Workload workload, std::span<const std::string> ranks);

}  // namespace purlin
