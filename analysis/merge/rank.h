// One rank's shards, joined: its launches, and for each counter pass an index from launch to row.
// Analyses get these from ScanRanks (scan.h). Const, and safe to read from many threads.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/string_pool.h"
#include "shard/shard.h"
#include "shard/skips.h"
#include "shard/workload.h"

namespace purlin {

struct OpenShard {
  int64_t epoch = 0;
  std::string path;
  std::shared_ptr<const Shard> shard;
};

// A kernel with its launch configuration. Fields that were not recorded are kNullInt.
struct Shape {
  uint32_t kernel = 0;  // into Rank::kernels
  int64_t grid = kNullInt;
  int64_t workgroup = kNullInt;
  int64_t lds = kNullInt;
  int64_t scratch = kNullInt;
  int64_t vgprs = kNullInt;
  int64_t accum_vgprs = kNullInt;
  int64_t sgprs = kNullInt;

  auto operator<=>(const Shape&) const = default;
};

// What many launches have in common: a shape that one file records on one GPU.
struct LaunchSite {
  int64_t gpu;     // kNullInt if not recorded
  uint32_t shape;  // into Rank::shapes
  uint32_t shard;  // into Rank::shards
};

// A rank may have millions, so it is kept to 32 bytes.
struct Launch {
  int64_t id;  // the dispatch id; numbered from 1 in order of start where the format has none
  int64_t start;
  int64_t duration;  // start and duration are 0 if the rank's timing is kNone
  uint32_t site;     // into Rank::sites
  uint32_t row;      // of its shard's launches
};

// The distinct GPUs, in order.
std::vector<int64_t> GpusOf(std::span<const LaunchSite> sites);

inline constexpr int32_t kNoRow = -1;

// Where some counters of the rank's launches are.
struct CounterPass {
  uint32_t shard;
  const ShardTable* table;
  std::vector<int32_t> rows;  // for each launch, a row of `table` or kNoRow
};

struct CounterColumn {
  uint32_t pass;
  uint32_t column;
};

struct Rank {
  enum class Timing { kNone, kTraced, kUnderCounters };

  // A shard that cannot be opened is left out and counted in `skips`.
  static absl::StatusOr<Rank> Join(const RankShards& shards);

  int number = 0;
  std::string host;    // empty if unknown
  int world_size = 0;  // 0 if no file states it
  // The GPU of most launches. Fields that no file states are empty.
  pb::Gpu gpu;
  Timing timing = Timing::kNone;

  // By epoch and path. A second copy of a run, in another format, is not among them.
  std::vector<OpenShard> shards;
  Skips skips;

  StringPool kernels;
  std::vector<Shape> shapes;
  std::vector<LaunchSite> sites;  // in the order of their first launches
  // Shard by shard, in order of id. Those with impossible timestamps are gone. A kernel or shape
  // need not have any.
  std::vector<Launch> launches;

  std::vector<CounterPass> passes;
  StringPool counters;
  // For each counter, where to look, best first: a launch takes the first value that is not null.
  std::vector<std::vector<CounterColumn>> counter_columns;

  const LaunchSite& SiteOf(const Launch& launch) const { return sites[launch.site]; }
  const Shape& ShapeOf(const Launch& launch) const { return shapes[SiteOf(launch).shape]; }
  const std::string& KernelOf(const Launch& launch) const {
    return kernels[ShapeOf(launch).kernel];
  }
  // The positions of the launches. Those that start together keep their order.
  std::vector<uint32_t> LaunchesByStart() const;
  // Another column of shard/shard_schema.h, with a value for each launch.
  absl::StatusOr<std::vector<int64_t>> ReadLaunchColumn(std::string_view name) const;
};

}  // namespace purlin
