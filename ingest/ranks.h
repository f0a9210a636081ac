// Gives each shard of a job its rank. docs/inputs.md has the rules.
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
