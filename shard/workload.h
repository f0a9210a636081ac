// What an analysis runs on: the shards of one job or of a bundle, rank by rank. Local folders and
// the store both produce this, and nothing after it can tell which did.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "base/progress.h"
#include "proto/messages.h"

namespace purlin {

struct ShardRef {
  int64_t epoch = 0;
  std::string path;  // within the source; names the file in warnings
  // Called when the rank's turn comes, from any thread, so that few files are open at once.
  std::function<absl::StatusOr<std::shared_ptr<const ByteSource>>()> open;
};

struct RankShards {
  int rank = 0;
  std::string host;              // if the path or the agent tells; otherwise the shards may
  std::vector<ShardRef> shards;  // by epoch, then by the bytes of the path
};

struct JobOrigin;   // analysis/merge/scan_peers.h
class ResultCache;  // result_cache.h

struct JobShards {
  std::string name;  // within its bundle; empty for a single job
  double weight = 1;
  std::string arch;               // given with --arch when it was pushed
  int expected_ranks = 0;         // 0 if nobody said
  std::vector<RankShards> ranks;  // in order of rank
  bool one_rank_chosen = false;   // by --rank, so that the others are not missing
  bool windowed = false;          // the clock cut the recording from a longer run
  // Set for a stored job that other workers can read too.
  std::shared_ptr<const JobOrigin> origin;
  // Set where later queries will read the same shards.
  std::shared_ptr<ResultCache> cache;
};

struct Workload {
  std::vector<JobShards> jobs;
  std::vector<std::string> warnings;  // about the whole, such as a bundle's skipped subfolders
  Progress* progress = nullptr;
};

}  // namespace purlin
