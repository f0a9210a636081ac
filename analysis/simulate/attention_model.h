// The time of fused attention: each workgroup holds a block of one sequence (queries going forward,
// keys going backward) and walks along the other. docs/simulator.md gives the formulas.
#pragma once

#include <span>

#include "analysis/simulate/model.h"
#include "analysis/simulate/shapes.h"

namespace purlin {

enum AttentionConstant {
  kAttentionLaunch,
  kAttentionEfficiency,
  kAttentionMemoryEfficiency,
  kAttentionSoftmaxFlops,
  kAttentionBlockStart,
  kAttentionLoadRows,
  kAttentionWaveTail,
  kAttentionDiagonal,
  kAttentionCausalTail,
  kAttentionWideHead,
};

std::span<const ConstantSpec> AttentionConstantSpecs();

// So few queries that libraries switch to a kernel that streams the keys once for a group of heads.
bool IsDecode(const AttentionShape& shape);

// With the fastest tile, or with `tile` if it is given.
Timing TimeAttention(const AttentionShape& shape, const Machine& machine,
                     const Constants& constants, const Tile* tile = nullptr);

}  // namespace purlin
