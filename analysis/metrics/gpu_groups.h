// Sorts a workload's ranks by GPU model, since each model has its own metrics and peaks.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/merge/counter_names.h"
#include "analysis/metrics/gpu_profile.h"
#include "analysis/metrics/launch_source.h"

namespace purlin {

// What metrics need to know of one rank, or of several.
struct GpuFacts {
  static absl::StatusOr<GpuFacts> Of(const Rank& rank, const LaunchFilter& filter,
                                     std::string_view arch, const SystemFields& corrections);

  GpuProfile gpu;                                       // of the first rank
  std::map<std::string, std::set<LaunchSizes>> shapes;  // by kernel, of the launches that are kept
  // The blocks that were asked of the profiler; none stands for all.
  std::optional<std::set<std::string>> profiled_blocks = std::set<std::string>();
  bool has_instances = false;  // a counter's value on each piece of the hardware, in some rank
  bool timed = false;
  bool timing_lost = false;  // to rounded timestamps, in some rank
};

struct GpuGroup : GpuFacts {
  std::vector<PlacedRank> ranks;
  CounterUnion counters;
  Progress* progress = nullptr;
};

class GpuGroups {
 public:
  // In order of job and rank.
  void Add(const PlacedRank& rank, GpuFacts facts, const std::vector<std::string>& counters);

  // In order of first appearance. Ranks whose GPU no file names go with the only model of their own
  // job, or else in a last group.
  std::vector<GpuGroup> Finish(const Workload& workload) &&;

 private:
  void EndJob();

  std::vector<GpuGroup> groups_;
  std::optional<GpuGroup> unknown_;
  const JobShards* job_ = nullptr;
  std::set<size_t> groups_of_job_;
  std::optional<GpuGroup> unknown_of_job_;
};

}  // namespace purlin
