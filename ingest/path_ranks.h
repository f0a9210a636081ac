// Whether the "rank" in a job's paths is one. In lora_rank16/ or dp_rank0_tp_rank1/ it is not.
#pragma once

#include <span>

#include "ingest/processes.h"

namespace purlin {

// True if processes that cannot be one rank have the same number in their paths.
bool PathsMislead(std::span<const Process> processes);

}  // namespace purlin
