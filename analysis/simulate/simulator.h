// Times GEMM and attention shapes on one GPU, with the constants measured on it or, failing that,
// on its nearest relative. Const, and safe to use from many threads.
//
//   const Simulator simulator(device);
//   ASSIGN_OR_RETURN(const Estimate estimate, simulator.Simulate(GemmShape{kBf16, m, n, k}));
//
// gemm_model.h and attention_model.h give the time, from the GPU's peaks and a set of constants for
// each kind of kernel. The range around it comes from the errors that calibration saw. It widens
// for everything that is borrowed: another GPU's constants, another library's, or another type's.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "analysis/simulate/model.h"
#include "analysis/simulate/shapes.h"
#include "base/status.h"
#include "gpu/device.h"

namespace purlin {

// A kind of kernel has its own constants: GEMM, and attention by direction and library.
inline constexpr size_t kKernelKinds = 1 + 2 * kAttentionLibraryNames.size();
size_t KindOf(const SimulatedShape& shape);
std::string KindName(size_t kind);  // frozen: a key of GPU files
std::span<const ConstantSpec> ConstantSpecsOf(size_t kind);

// Stored beside a kind's constants: nine in ten measured times were within exp(spread) of the
// model.
inline constexpr std::string_view kSpreadKey = "spread";
// For constants that were never fitted. It is a judgement, near the middle of the shipped spreads.
inline constexpr double kTypicalSpread = 0.35;
// "bf16_spread": marks a type that calibration had no times of, and holds its earlier spread.
std::string UnmeasuredKey(Precision type);

// The model's time with given constants, held to what the hardware can do.
Timing TimeShape(const SimulatedShape& shape, const Machine& machine, const Constants& constants,
                 const Tile* tile = nullptr);

// Refuses constants in a GPU file that are unknown or outside their bounds.
absl::Status ValidateConstants(const Device& device);

struct Estimate {
  Timing timing;
  double spread = 0;
  double low_us = 0;
  double high_us = 0;
  double hardware_us = 0;  // at the GPU's peak rates
  std::string basis;       // "calibrated", or what was borrowed
};

class Simulator {
 public:
  explicit Simulator(Device device);

  // InvalidArgument for impossible sizes; Unimplemented for a type that the model or GPU lacks.
  absl::StatusOr<Estimate> Simulate(const SimulatedShape& shape) const;

  const Device& device() const { return device_; }
  const Machine& machine() const { return machine_; }
  const Constants& constants(size_t kind) const { return kinds_[kind].constants; }
  // "calibrated", or whose constants a kind of kernel borrows.
  std::string BasisOf(size_t kind) const {
    return kinds_[kind].borrowed.empty() ? "calibrated" : kinds_[kind].borrowed;
  }
  double SpreadOf(size_t kind) const { return kinds_[kind].spread; }
  // Whether the constants rest on times of this kind and type, on this GPU.
  bool IsMeasured(size_t kind, Precision type) const {
    const Kind& own = kinds_[kind];
    return own.borrowed.empty() && own.measured_types[type] && !own.unmeasured_spreads[type];
  }
  bool Supports(Precision type) const { return type <= kInt8 && machine_.flops[type] > 0; }

 private:
  struct Kind {
    Constants constants;
    double spread = kTypicalSpread;
    std::string borrowed;  // empty if measured on this GPU
    std::array<bool, kPrecisions> measured_types{};
    std::array<std::optional<double>, kPrecisions> unmeasured_spreads;
  };
  Kind Resolve(size_t kind) const;

  Device device_;
  Machine machine_;
  std::array<Kind, kKernelKinds> kinds_;
};

}  // namespace purlin
