// The AMD Instinct models that have an empirical roofline: the benchmarks of the catalogue
// (catalogue.h).
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "base/status.h"

namespace purlin {

// In the order in which they win a tie for limiter.
enum MemoryLevel { kHbm, kL2, kVectorL1, kLds, kMemoryLevels };
inline constexpr std::array<std::string_view, kMemoryLevels> kMemoryLevelNames = {"HBM", "L2",
                                                                                  "vL1d", "LDS"};

// The kinds of vector and matrix operation that counters tell apart.
// clang-format off
enum OperationClass {
  kAddF16, kMulF16, kFmaF16, kTransF16,
  kAddF32, kMulF32, kFmaF32, kTransF32,
  kAddF64, kMulF64, kFmaF64, kTransF64,
  kInt32, kInt64,
  kMatrixF16, kMatrixBf16, kMatrixF32, kMatrixF64, kMatrixF8, kMatrixI8, kMatrixF6F4,
  kOtherVector,
  kOperationClasses
};
inline constexpr std::array<std::string_view, kOperationClasses> kOperationClassNames = {
    "add_f16", "mul_f16", "fma_f16", "trans_f16",
    "add_f32", "mul_f32", "fma_f32", "trans_f32",
    "add_f64", "mul_f64", "fma_f64", "trans_f64",
    "int32", "int64",
    "mfma_f16", "mfma_bf16", "mfma_f32", "mfma_f64", "mfma_f8", "mfma_i8", "mfma_f6f4",
    "other"};
// clang-format on

using PerLevel = std::array<double, kMemoryLevels>;
using PerClass = std::array<double, kOperationClasses>;

struct GpuModel {
  std::string name;       // "MI300X"
  std::string gfx;        // "gfx942"
  int compute_units = 0;  // of one device as the runtime shows it: one die of an MI250
  int dies = 0;
  PerLevel bandwidth{};  // measured, in GB/s
  PerClass peak{};       // measured, in Gop/s; 0 where the GPU lacks the operation
  // How far computing overlaps with traffic: 1 gives the roofline a sharp corner.
  PerClass hbm_alpha{};
  PerClass lds_alpha{};

  // The same GPU cut down to a partition with this many compute units.
  GpuModel Partition(int units) const;

  // The same GPU with the ceilings by which purlin judges a kernel. They differ from the published
  // ones in fma_f16 alone. On every model that figure is about one operation per lane and cycle,
  // the rate of a multiply and an add in turn. The counter counts fused instructions, packed or
  // not, at two operations per lane, and one can start in every cycle: twice that rate.
  GpuModel Corrected() const;
};

std::span<const GpuModel> GpuModels();

// Case, blanks and dashes are ignored. The error lists the known models.
absl::StatusOr<const GpuModel*> FindGpuModel(std::string_view name);

// The model that a product name such as "AMD Instinct MI300X VF" mentions, or null.
const GpuModel* GpuModelInProductName(std::string_view product);

}  // namespace purlin
