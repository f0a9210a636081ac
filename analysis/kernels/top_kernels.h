// Each kernel's launches and time, over all ranks.
//
//   ASSIGN_OR_RETURN(const TopKernels top, FindTopKernels(workload, {}, diagnostics));
//   top.kernels.front().name;  // the costliest
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/choice/launch_filter.h"
#include "analysis/merge/counter_names.h"
#include "analysis/merge/scan.h"
#include "base/exact_quantiles.h"

namespace purlin {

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
  LaunchFilter filter;
  // Durations held at once. Past it, the exact medians take further scans. This is 16 MB, which
  // is a judgement between memory and time.
  size_t median_budget = 2 << 20;
};

absl::StatusOr<TopKernels> FindTopKernels(const Workload& workload,
                                          const TopKernelsOptions& options,
                                          Diagnostics& diagnostics);

// The rest is the same in two halves, for a scan that does more with each rank.
struct RankKernels {
  struct Kernel {
    std::string name;
    int64_t count = 0;
    int64_t covered = 0;
    // Both are empty if the rank has no timing. Four bytes hold up to 4.3 seconds.
    std::vector<uint32_t> durations;
    std::vector<double> long_durations;
    long double total = 0;
    double shortest = kNullDouble;
    double longest = kNullDouble;
  };

  static RankKernels Of(const Rank& rank, const LaunchFilter& filter);

  std::vector<Kernel> kernels;  // those with a launch that is kept
  std::vector<std::string> counters;
  bool timed_under_counters = false;
  bool timing_lost = false;
};

class KernelTotals {
 public:
  explicit KernelTotals(TopKernelsOptions options)
      : filter_(std::move(options.filter)), medians_({0.5}, options.median_budget) {}

  // For each rank of the workload, in order.
  void Add(const JobShards& job, const RankKernels& rank);
  // It scans the workload again for as long as the medians need.
  absl::StatusOr<TopKernels> Finish(const Workload& workload) &&;

 private:
  struct Total {
    int64_t count = 0;
    int64_t timed = 0;
    int64_t ranks = 0;
    bool timing_lost = false;
    long double plain = 0;
    long double weighted = 0;
    double shortest = kNullDouble;
    double longest = kNullDouble;
    // By job and by how many counters the rank has: one with fewer than its job lacks a pass.
    std::map<std::pair<const JobShards*, size_t>, int64_t> covered;
  };

  void AddToMedian(uint32_t id, const RankKernels::Kernel& kernel);
  std::vector<KernelTimes> Kernels() const;
  double CoverageOf(const Total& total) const;

  LaunchFilter filter_;
  StringPool names_;
  std::vector<Total> totals_;
  std::map<const JobShards*, CounterUnion> job_counters_;
  ExactQuantiles medians_;
  bool timed_under_counters_ = false;
};

}  // namespace purlin
