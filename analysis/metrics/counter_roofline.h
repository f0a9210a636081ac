// The roofline of block 4: for each kernel or dispatch, its rates beside the GPU's measured peaks.
//
//   Kernel   GFLOP/s   AI HBM   Nearest Peak    Percent
//   0        1,310     0.31     HBM Bandwidth   98
//
// The rates are the block's own metrics, and so follow rocprof-compute's definitions. What was not
// measured is NaN.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "analysis/metrics/group_launches.h"

namespace purlin {

struct CounterRooflineOptions {
  enum class Points : uint8_t { kKernels, kDispatches };

  Points points = Points::kKernels;
  int64_t max_dispatches = 10;          // the longest ones are taken
  std::vector<std::string> levels;      // "HBM", "L2" and so on; none stands for all
  std::vector<std::string> data_types;  // of the ceilings: "FP32", "I8"; none picks the usual ones
};

struct CounterRoofline {
  // A row of the block.
  struct Rate {
    const Metric* metric;
    double value;
    double peak;
  };
  struct Point {
    int64_t kernel_index;  // among all kernels, by time
    std::string kernel;
    size_t rank = 0;  // of a dispatch: its position in the group
    int64_t dispatch = kNullInt;
    std::vector<Rate> rates;
    double gflops_per_s = kNullDouble;
    std::vector<double> flops_per_byte;  // for each of `bandwidths`
    // The rate that comes closest to its peak. Null if no rate with a peak is above 0.
    const Metric* nearest = nullptr;
    double nearest_percent = kNullDouble;
    bool impossible = false;  // so far above that peak that the peak or the input is wrong
  };
  struct Roof {
    std::string name;  // "HBM" or "MFMA FP16"
    double rate;       // GB/s or GFLOP/s
  };

  std::vector<Point> points;
  std::vector<Roof> bandwidths;
  std::vector<Roof> ceilings;
  std::vector<std::string> types_without_ceiling;
  // Titles of the precisions that were not counted, so that the points rest on the others.
  std::set<std::string> not_counted;
  // Titles of those that make up most of some point's work, but have no known peak.
  std::set<std::string> without_peak;
};

// The block that has the roofline's tables, or null.
const MetricBlock* FindRooflineBlock(const MetricCatalogue& catalogue);

// For points by kernel, `per_kernel` must hold the block's values. The result points into `block`.
absl::StatusOr<CounterRoofline> MeasureCounterRoofline(GroupLaunches& launches,
                                                       const MetricBlock& block,
                                                       const MetricValues& per_kernel,
                                                       const CounterRooflineOptions& options);

}  // namespace purlin
