// Finds shards that only repeat others: a merged trace or counters.csv beside its sources, a saved
// copy, one run in two formats. Ranks that happen to be identical are not copies.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "ingest/read_files.h"

namespace purlin {

// Removes them, and returns their paths.
absl::StatusOr<std::vector<std::string>> DropCopies(std::vector<ReadShard>& shards);

}  // namespace purlin
