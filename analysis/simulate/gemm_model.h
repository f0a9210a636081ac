// The time of a GEMM: tiles in waves over the compute units, overlapped with the memory traffic.
// docs/simulator.md gives the formulas.
#pragma once

#include <span>

#include "analysis/simulate/model.h"
#include "analysis/simulate/shapes.h"

namespace purlin {

enum GemmConstant {
  kGemmLaunch,
  kGemmUnitEfficiency,
  kGemmSustainedShare,
  kGemmMemoryEfficiency,
  kGemmCacheSpeedup,
  kGemmColdStart,
  kGemmLoadBytesPerCycle,
  kGemmStoreBytesPerCycle,
  kGemmStepLatency,
  kGemmTileStart,
  kGemmSplitCost,
  kGemmWaveTail,
  kGemmMisalignment,
  kGemmMisalignedLoads,
  kGemmBias,
  kGemmTypeEfficiency,  // the first of one for each Precision, relative to 16-bit types
};

std::span<const ConstantSpec> GemmConstantSpecs();

// With the fastest tile, or with `tile` if it is given.
Timing TimeGemm(const GemmShape& shape, const Machine& machine, const Constants& constants,
                const Tile* tile = nullptr);

}  // namespace purlin
