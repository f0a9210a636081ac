// The roofline of each kernel of a workload, and of each GPU model's launches as a whole.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/roofline/figures.h"
#include "analysis/roofline/plan.h"

namespace purlin {

struct RankShare {
  std::string rank;  // "3", or in a bundle "JOB:3"
  double percent = kNullDouble;
};

// Times are nanoseconds, and NaN without timing. Totals are scaled by a bundle's weights.
struct KernelRoofline {
  std::string name;
  size_t gpu = 0;         // into RooflinePlan::gpus
  int64_t launches = 0;   // with or without counters
  int64_t count = 0;      // those that the rest describes
  int64_t estimated = 0;  // of `count`
  double total_time = 0;
  double mean_time = 0;
  double time_share = 0;  // percent, of all kernels' total_time
  double operations = 0;  // these two are plain means
  PerLevel bytes{};
  Figures means;  // weighted by duration
  // These two are Roofline Extractor's, by the published ceilings.
  Roofline roofline;
  double percent = 0;  // of the curved roof
  // These two are by the corrected ceilings, and are what a verdict rests on.
  Roofline corrected;
  RoofStanding standing;
  RankShare lowest;
  RankShare highest;

  // What reaching the roof would save. NaN if the kernel has no roof, or is far above it.
  double TimeAtStake() const;
};

struct GpuTotals {
  int64_t ranks = 0;
  int64_t launches = 0;
  double time = 0;         // of every launch
  double active_time = 0;  // the same, with kernels that overlap on one GPU counted once
  // Over the launches that have a roof: their time, and that times the percent they reach.
  double rated_time = 0;
  double curved_percent_time = 0;
  double linear_percent_time = 0;
};

struct RooflineResult {
  std::vector<KernelRoofline> kernels;  // by time, then name
  std::vector<GpuTotals> gpus;
  double total_time = 0;  // of the kernels
  bool timed_under_counters = false;
};

absl::StatusOr<RooflineResult> MeasureRoofline(const Workload& workload, const RooflinePlan& plan,
                                               Diagnostics& diagnostics);

}  // namespace purlin
