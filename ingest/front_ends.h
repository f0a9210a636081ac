// Tells the CPU-only trace of a process that needs no GPU, such as a server's front end, from that
// of a rank whose GPU events were not recorded. Only the second deserves a warning.
#pragma once

#include <string>
#include <vector>

#include "ingest/read_files.h"

namespace purlin {

// Removes the shards of the first kind, and returns their paths.
std::vector<std::string> DropFrontEnds(std::vector<ReadShard>& shards);

}  // namespace purlin
