// Finds shards that only repeat others, so that no launch counts twice: a merged trace or
// counters.csv beside its sources, a saved copy, or one run in two formats.
//
// Two runs almost never give a launch the same start and end, so times tell a copy. Some launches
// are sampled from each trace, and looked up in all the others. A trace is a copy if others hold
// its samples and at least as many launches, and nothing else, such as a rank, a host or a process
// id, shows that it comes from another process. So ranks that happen to be identical are not
// copies. Of two traces that repeat each other, the fuller one stays, or else the one in the better
// format.
//
// A merged counters.csv has no times. It is a copy if the passes below its folder hold all of its
// counters.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "ingest/read_files.h"

namespace purlin {

// Removes the copies, and returns their paths.
absl::StatusOr<std::vector<std::string>> DropCopies(std::vector<ReadShard>& shards);

}  // namespace purlin
