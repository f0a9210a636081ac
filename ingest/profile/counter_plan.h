// From the metrics that a user wants to the passes that collect their counters.
#pragma once

#include <string>
#include <vector>

#include "gpu/counter_passes.h"
#include "ingest/profile/target_gpu.h"

namespace purlin {

struct WantedMetrics {
  enum class Scope {
    kRoofline,       // only what `purlin roofline` reads
    kRooflineBlock,  // and block 4 of `purlin analyze`
    kBlocks,
  };
  Scope scope = Scope::kRoofline;
  std::vector<std::string> selectors;  // for kBlocks; none means all
  bool without_roofline = false;
};

struct CounterPlan {
  std::vector<CounterNames> passes;
  std::vector<int> blocks;  // the metric blocks that they serve; empty for all
  bool has_roofline = false;
  CounterNames unavailable;  // wanted, but beyond this profiler
  // The contents of a file for rocprofv3's --extra-counters; empty if none is needed.
  std::string definitions;
};

// `can_define` says whether the profiler takes definitions of further counters.
absl::StatusOr<CounterPlan> PlanCounters(const TargetGpu& gpu, const WantedMetrics& wanted,
                                         bool can_define);

}  // namespace purlin
