// Small shards and workloads made in memory, for tests of what comes after the readers.
//
//   const Workload job = WorkloadOf({RankOf(0, {TraceShard({{"gemm", 100, 40}})})});
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "shard/shard_writer.h"
#include "shard/workload.h"

namespace purlin {

struct TestLaunch {
  std::string kernel;
  int64_t start = 0;
  int64_t duration = 0;
  std::map<std::string, double> counters;
  int64_t grid = 1024;
  int64_t id = kNullInt;  // by default its position, from 1
  int64_t gpu = 2;
};

ShardRef FinishShard(ShardWriter& writer, std::string path);

// `info` supplies all but the role.
ShardRef TraceShard(const std::vector<TestLaunch>& launches, std::string path = "trace.csv",
                    const pb::ShardInfo& info = {});
ShardRef PassShard(const std::vector<TestLaunch>& launches, std::string path = "pmc_1/pass.csv",
                   const pb::ShardInfo& info = {});

RankShards RankOf(int rank, std::vector<ShardRef> shards);
Workload WorkloadOf(std::vector<RankShards> ranks);

}  // namespace purlin
