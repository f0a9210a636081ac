#pragma once

#include <cstdint>

#include "base/status.h"
#include "shard/workload.h"

namespace purlin {

// Keeps only that rank, in every job that has it. The other jobs are left out with a warning, and
// it is an error if none has it.
absl::Status KeepRank(int64_t chosen, Workload& workload);

}  // namespace purlin
