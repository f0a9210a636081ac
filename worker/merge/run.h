// The launches of one execution as a shard recorded them, before they are joined into a rank.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "worker/merge/rank.h"

namespace purlin {

// Launch::duration of a row whose timestamps are missing or impossible.
inline constexpr int64_t kBadDuration = -1;

// Numbers kernels and shapes alike in all runs of a rank.
class ShapePool {
 public:
  uint32_t Intern(const Shape& shape);
  const Shape& operator[](uint32_t id) const { return shapes_[id]; }
  size_t size() const { return shapes_.size(); }

  StringPool kernels;

 private:
  struct Hash {
    size_t operator()(const Shape& shape) const;
  };

  std::vector<Shape> shapes_;
  absl::flat_hash_map<Shape, uint32_t, Hash> ids_;
};

struct Run {
  // `shard` must have a table of launches.
  static absl::StatusOr<Run> Load(const Shard& shard, uint32_t shard_index, ShapePool& shapes);

  uint32_t shard = 0;
  std::vector<Launch> launches;  // in order of id, bad rows included
  bool has_ids = false;          // of the profiler's own
  bool has_times = false;        // even impossible ones, but not rounded ones
  size_t timed_launches = 0;
};

// True if the two hold the same execution, saved twice.
bool IsSameExecution(const Run& a, const Run& b, const ShapePool& shapes);

// A kernel that outlasts two whole later kernels of its stream missed its end event, and is ended
// where the next one starts. Returns how many were.
absl::StatusOr<int64_t> EndOverruns(const Shard& shard, Run& run);

}  // namespace purlin
