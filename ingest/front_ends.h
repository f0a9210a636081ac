// Tells the CPU-only trace of a process that needs no GPU, such as a server's front end, from that
// of a rank whose GPU events were not recorded. Only the second deserves a warning, and only
// where the source has no kernel at all is it analysed.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ingest/read_files.h"

namespace purlin {

// Why a shard with `cpu_only` is of no use, and what to do about it.
absl::StatusOr<std::string> WhyNoGpuEvents(const ReadShard& shard);

// For shards of which none has a launch. Each trace with host events gets the role LAUNCHES, a
// warning that tells how to record the rest, and schema::kHostOnlyProperty. A front end beside
// traces that state their ranks is left to DropFrontEnds.
absl::Status AcceptHostOnlyTraces(std::vector<ReadShard>& shards,
                                  const std::shared_ptr<ScratchSpace>& scratch);

// Removes the shards of the first kind, and returns their paths.
std::vector<std::string> DropFrontEnds(std::vector<ReadShard>& shards);

}  // namespace purlin
