// Each kernel's launches and time, over all ranks.
//
//   ASSIGN_OR_RETURN(const TopKernels top, FindTopKernels(workload, {}, diagnostics));
//   top.kernels.front().name;  // the costliest
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "analysis/merge/scan.h"

namespace purlin {

// Null keeps every launch. It is called from many threads.
using KeepsLaunch = std::function<bool(const Launch&)>;

// Times are nanoseconds, over the launches that were timed. What was not measured is NaN.
struct KernelTimes {
  std::string name;
  int64_t count = 0;
  int64_t ranks = 0;
  long double total = 0;  // scaled by a bundle's weights; a double would round past 104 GPU days
  double mean = 0;
  double median = 0;
  double shortest = 0;
  double longest = 0;
  double percent = 0;
  double coverage = 0;  // percent of its launches that every counter pass of their job has
};

struct TopKernels {
  std::vector<KernelTimes> kernels;  // by total, then by name; only those with a launch
  int64_t launches = 0;
  bool timed_under_counters = false;  // in some rank
};

struct TopKernelsOptions {
  KeepsLaunch keeps;
  // Sees every rank once, so that the caller needs no scan of its own.
  ReduceRank also;
  // Durations held at once. Past it, the exact medians take further scans. This is 16 MB, which
  // is a judgement between memory and time.
  size_t median_budget = 2 << 20;
};

absl::StatusOr<TopKernels> FindTopKernels(const Workload& workload,
                                          const TopKernelsOptions& options,
                                          Diagnostics& diagnostics);

}  // namespace purlin
