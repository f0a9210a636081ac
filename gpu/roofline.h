// The empirical roofline: what limits a given amount of work on a GPU, and at what rate. Rates are
// Gop/s and GB/s, which are operations and bytes per nanosecond. See docs/roofline.md.
//
// gpu/roofline_counters.h turns counters into work, and gpu/roofline_gpu.h picks the GPU.
#pragma once

#include <string_view>

#include "base/numbers.h"
#include "gpu/specs.h"

namespace purlin {

constexpr bool IsMatrixClass(int kind) { return kind >= kMatrixF16 && kind <= kMatrixF6F4; }

struct LaunchWork {
  PerClass operations{};
  double scalar = 0;
  PerLevel bytes{};
  double atomic_bytes = 0;
  // The vector instructions by type add up to more than their total. "Other" is then 0.
  bool passes_disagree = false;
  // "Other" is 0 because it could not be told from matrix instructions.
  bool lacks_other = false;

  double TotalOperations() const;
  // Nanoseconds that each class takes at its peak.
  PerClass ComputeTimes(const GpuModel& model) const;
};

// A memory level, or one of these.
inline constexpr int kComputeLimiter = kMemoryLevels;
inline constexpr int kNoLimiter = kMemoryLevels + 1;

// "HBM_BW", "L2_BW", "vL1d_BW", "LDS_BW", "KERNEL_COMPUTE" or "Unknown".
std::string_view LimiterName(int limiter);

struct Roof {
  double rate = kNullDouble;  // NaN with kNoLimiter: there was no vector or matrix work
  int limiter = kNoLimiter;

  // Not capped at 100. NaN without a rate or a duration.
  double PercentReached(double operations, double nanoseconds) const;
  double PercentReached(const LaunchWork& work, double nanoseconds) const {
    return PercentReached(work.TotalOperations(), nanoseconds);
  }
};

// What the mix of instructions alone decides.
struct ComputeMix {
  double peak = 0;  // 0 without vector or matrix work
  double hbm_alpha = 0;
  double lds_alpha = 0;
};
ComputeMix MixOf(const LaunchWork& work, const GpuModel& model);

struct Roofline {
  ComputeMix mix;
  PerLevel intensity{};     // operations per byte; 0 if no bytes moved
  PerLevel linear_roofs{};  // intensity times bandwidth
  // The same, but for HBM and LDS bent towards the compute peak, and NaN if no bytes moved.
  PerLevel curved_roofs{};
  Roof linear;
  Roof curved;
};

Roofline RooflineOf(const LaunchWork& work, const GpuModel& model);
// For launches whose mix and whose totals are averaged in different ways.
Roofline RooflineOf(double operations, const PerLevel& bytes, const ComputeMix& mix,
                    const GpuModel& model);

// Up to this percent of a measured ceiling, a kernel is at it: benchmarks vary by a few percent.
inline constexpr double kAtRoofPercent = 105;
// Measured ceilings lie up to a fifth below the hardware's own, so nothing runs above this percent
// of one. Past it the ceiling or the input is wrong, and no verdict may rest on the share.
inline constexpr double kMaxCrediblePercent = 125;

// The roof to judge a kernel by, and how close the kernel comes. That is the curved roof, unless
// the kernel beats it: it then overlaps computing and traffic better than the benchmarks did, and
// only the linear roof binds it.
struct RoofStanding {
  Roof roof;
  double percent = kNullDouble;  // NaN without a rate or a duration
  bool is_linear = false;

  bool IsImpossible() const { return percent > kMaxCrediblePercent; }
};

// Give it the roofline of a GpuModel::Corrected().
RoofStanding StandingOf(const Roofline& roofline, double operations, double nanoseconds);

}  // namespace purlin
