// What limits each kernel and the job, judged from counter metrics. In words, a verdict reads:
//
//   The limit is memory bandwidth, at 83% of peak.
//
// A unit that is near its peak is the limit. If none is, the kernel's launches may be too short,
// too small, or waiting for data. A share of a peak that cannot be true makes the verdict unclear.
//
// Each kernel is judged alone, and the job's verdict says how its time divides among their limits.
// Metrics over all kernels would not do: of two kernels that each saturate another unit, neither
// unit looks busy on average.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "analysis/metrics/gpu_profile.h"
#include "analysis/metrics/metric_values.h"

namespace purlin {

enum class KernelLimit : uint8_t {
  // The units of the GPU.
  kMemoryBandwidth,
  kL2Bandwidth,
  kL1Bandwidth,
  kLds,
  kMatrixCores,
  kVectorAlus,
  kScalarAlus,
  // No unit is near its peak.
  kShortLaunches,
  kTooLittleWork,
  kLatency,
  kNoSingleLimit,
  kUnclear,  // a peak or the input is wrong
  kUnknown,  // too few counters
};

struct UnitLoad {
  KernelLimit unit;
  double percent = 0;  // of its peak
  bool estimated = false;
  bool from_second_metric = false;  // the usual one is missing, as on gfx115x
  bool of_measured_peak = false;    // in place of the nominal one
};

// Figures that were not measured are NaN.
struct KernelVerdict {
  KernelLimit limit = KernelLimit::kUnknown;
  std::vector<UnitLoad> loads;  // the busiest first; empty if no unit was measured
  // For kUnclear, unless GpuProfile::model_in_doubt or `waiting_percent` is the cause.
  std::optional<UnitLoad> impossible_load;
  bool leaves_matrix_cores_unused = false;

  double launch_ns = kNullDouble;
  double cu_busy_percent = kNullDouble;
  double waiting_percent = kNullDouble;  // of the waves' time
  double occupancy_percent = kNullDouble;
  // These three are set only where they are bad enough to mention.
  std::string_view occupancy_limit;  // "vector registers"
  std::optional<double> lds_conflicts_per_access;
  std::optional<double> active_lanes;
};

struct LimitShare {
  KernelLimit limit;
  double percent = 0;  // of the time of the kernels that were judged
};

struct JobVerdict {
  std::vector<KernelVerdict> kernels;
  std::vector<LimitShare> shares;  // the largest first
  // The kernel that stands for the job: the costliest measured one of the largest share.
  size_t main_kernel = 0;
};

// Asks `values`, which must have a group for each kernel, for what JudgeJob reads.
void WantVerdict(const MetricCatalogue& catalogue, MetricValues& values);

// Nothing if no unit's utilisation was measured.
std::optional<JobVerdict> JudgeJob(const MetricCatalogue& catalogue, const GpuProfile& gpu,
                                   const MetricValues& values, size_t kernels);

}  // namespace purlin
