// The launches of one execution as a shard recorded them, before they are joined into a rank.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "analysis/merge/rank.h"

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
  // `shard` must have a table of launches. It is numbered 0 until the rank has a place for it.
  static absl::StatusOr<Run> Load(const Shard& shard, ShapePool& shapes);

  const LaunchSite& SiteOf(const Launch& launch) const { return sites[launch.site]; }
  // Adds those of `other`'s launches that are not `left_out`, and changes nothing else.
  void AddLaunches(const Run& other, const std::vector<bool>& left_out = {});
  // Adds the launches of another process of the same pass, whose ids say nothing of ours.
  void Append(const Run& other);

  uint32_t shard = 0;
  std::vector<uint32_t> appended_shards;
  std::vector<LaunchSite> sites;  // each has a launch
  std::vector<Launch> launches;   // in order of id, bad rows included
  bool has_ids = false;           // of the profiler's own
  bool has_times = false;         // even impossible ones, but not rounded ones
  size_t timed_launches = 0;
  int64_t first_start = INT64_MAX;  // of the timed launches
  int64_t last_start = 0;
};

// Whether `run` is `other` run again: it has no other kernel or shape, and came at another time.
bool Repeats(const Run& run, const Run& other);

// How the timed launches of one run lie among those of a fuller one.
struct Overlap {
  int64_t alike = 0;      // the same, as far as another format can tell
  int64_t identical = 0;  // of those, to the nanosecond
  int64_t beyond = 0;     // before or after all of the fuller run's
};

// All 0 if the two share no time. Formats number GPUs differently, so only within one do GPUs tell
// launches apart.
Overlap OverlapOf(const Run& run, const Run& fuller, const ShapePool& shapes, bool by_gpu);

// Ends the kernels whose end was stamped late (analysis/merge/overruns.h), and counts both
// those and the real overlaps within a stream.
absl::Status EndOverruns(const OpenShard& open, Run& run, Skips& skips);

}  // namespace purlin
