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

// Times are NaN without timing. Totals are scaled by a bundle's weights.
struct KernelRoofline {
  std::string name;
  size_t gpu = 0;         // into RooflinePlan::gpus
  int64_t launches = 0;   // with or without counters
  int64_t count = 0;      // those that the rest describes
  int64_t estimated = 0;  // of `count`
  double total_ns = 0;
  double mean_ns = 0;
  double time_percent = 0;  // of all kernels' total_ns
  double operations = 0;    // these two are plain means for one launch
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

  double Gops() const { return operations / mean_ns; }
  double PercentOf(const Roof& roof) const { return roof.PercentReached(operations, mean_ns); }
  // What reaching the roof would save, in ns. NaN if the kernel has no roof, or is far above it.
  double TimeAtStake() const;
  // Whether Roofline Extractor's percent of the roof would mislead.
  bool VerdictDiffers() const;
};

// A mean that is weighted by time. NaN if nothing was added.
struct TimeWeightedMean {
  double ns = 0;
  double sum = 0;

  void Add(double value, double weight_ns) { Merge({weight_ns, weight_ns * value}); }
  void Merge(const TimeWeightedMean& other) {
    ns += other.ns;
    sum += other.sum;
  }
  double Mean() const { return sum / ns; }
};

struct GpuTotals {
  int64_t ranks = 0;
  int64_t launches = 0;
  double total_ns = 0;   // of every launch
  double active_ns = 0;  // the same, with kernels that overlap on one GPU counted once
  // Percent of the published roofs, over the launches that have one.
  TimeWeightedMean curved_percent;
  TimeWeightedMean linear_percent;

  // The rest is over the KernelRooflines of this GPU.
  int64_t kernels = 0;
  int64_t counted_launches = 0;
  double counted_ns = 0;
  // These two leave out kernels that have no verdict.
  double at_stake_ns = 0;
  TimeWeightedMean verdict_percent;

  // By judgement, less than 1% is the jitter of timestamps and not worth showing.
  bool HasOverlap() const { return active_ns < 0.99 * total_ns; }
};

struct RooflineMeasurements {
  std::vector<KernelRoofline> kernels;  // by time, then name
  std::vector<GpuTotals> gpus;          // one for each of RooflinePlan::gpus
  double total_ns = 0;                  // of the kernels
  bool timed_under_counters = false;
};

absl::StatusOr<RooflineMeasurements> MeasureRoofline(const Workload& workload,
                                                     const RooflinePlan& plan,
                                                     Diagnostics& diagnostics);

}  // namespace purlin
