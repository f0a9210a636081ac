// Tells whether the word "rank" in a job's paths means a rank. In lora_rank16/ or
// dp_rank0_tp_rank1/ it does not.
//
// Processes whose paths hold the same number are compared in pairs. The paths mislead if two of
// them cannot be one rank: they state different ranks, or they ran at the same time on different
// GPUs or hosts. A rank may well have a second process, so the more the paths look like those of
// ranks, the stronger the evidence must be.
#pragma once

#include <span>

#include "ingest/processes.h"

namespace purlin {

// True if processes that cannot be one rank have the same number in their paths.
bool PathsMislead(std::span<const Process> processes);

}  // namespace purlin
