// Gives each shard of a job its rank. docs/inputs.md has the rules as a user sees them.
//
//   1. Shards are grouped into processes, some of which state a rank (processes.h).
//   2. The traced processes, or without any the largest run of counter passes, define the ranks.
//      Those that state none are numbered in order of host and process id.
//   3. Each process of a counter pass is paired with the process that it ran again: in order, or by
//      GPU where their numbers differ.
//   4. A shard without launches, such as a node's agent info, goes to its own rank, or else to the
//      ranks in the nearest folder.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/read_files.h"
#include "shard/workload.h"

namespace purlin {

struct RankedShards {
  // A shard that describes several ranks, such as a node's agent info, is in each of them.
  std::vector<RankShards> ranks;
  std::vector<std::string> unused;  // paths of shards that belong to no process with launches
  std::vector<std::string> warnings;
  std::vector<std::string> notes;
};

// Some shard must have launches. `root` is the absolute path of the source's folder.
RankedShards AssignRanks(std::span<const ReadShard> shards, std::string_view root);

}  // namespace purlin
