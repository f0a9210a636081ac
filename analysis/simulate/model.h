// What the GEMM and attention models share: the hardware as they see it, their constants, and
// their answer. Times are microseconds, and rates are per microsecond.
//
// Both models take the fastest of a set of tilings. Each tiling's time grows with every size, and a
// larger shape is offered no further tilings, so time never falls when a size doubles.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/device.h"

namespace purlin {

inline constexpr double kTeraPerMicrosecond = 1e6;
inline constexpr double kGigaPerMicrosecond = 1e3;

// GB/s or TFLOP/s on the scale of a data sheet, so that two GPUs compare. 0 if the GPU lacks it.
struct StatedRate {
  double value = 0;
  std::string origin;
};
StatedRate ModelledBandwidth(const Device& device);
// The vector rate, for a type that has no matrix instructions.
StatedRate ModelledMatrixRate(const Device& device, Precision type);
StatedRate ModelledVectorRate(const Device& device, Precision type);

struct Machine {
  static Machine Of(const Device& device);

  double compute_units = 0;
  double cycles = 0;
  double cache_bytes = 0;
  // The rates that efficiencies are shares of. 0 for a type that the GPU lacks.
  double bandwidth = 0;
  std::array<double, kPrecisions> flops{};
  // The rates that no kernel exceeds.
  double max_bandwidth = 0;
  std::array<double, kPrecisions> max_flops{};
};

// A fit starts at `typical`, and pays for leaving it by (log of the ratio / prior_width) squared.
struct ConstantSpec {
  std::string_view name;  // frozen: written to GPU files
  double typical;
  double lowest;
  double highest;
  double prior_width;
};

using Constants = std::vector<double>;  // parallel to a model's specifications

struct Tile {
  int rows = 0;
  int columns = 0;  // 0 for attention, whose block meets the whole other sequence
  int splits = 1;   // of K, or of the keys
};

enum class Bound { kLaunch, kCompute, kCache, kMemory };
inline constexpr std::array<std::string_view, 4> kBoundNames = {"launch", "compute", "cache",
                                                                "memory"};

struct Timing {
  double microseconds = 0;
  Bound bound = Bound::kLaunch;
  Tile tile;
  double waves = 0;
};

// The bound whose time, in the order of Bound, is longest.
Bound LongestOf(const std::array<double, 4>& times);

// The time of `waves` of equal workgroups, when a partly filled last wave costs `tail` of its gap.
double WavesWithTail(double waves, double tail);

// An efficiency measured on 16-bit types, for any type. Matrix units take longer over fp32 and fp64
// operands, which leaves more time to fetch them and draws less power.
double EfficiencyForType(double efficiency, Precision type);

}  // namespace purlin
