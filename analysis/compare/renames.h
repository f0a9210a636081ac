// Kernels that do the same job under another name, such as a GEMM with another tile:
//
//   Cijk_Ailk_Bljk_BBS_BH_MT128x128x32 → Cijk_Ailk_Bljk_BBS_BH_MT256x64x32
//
// Without pairing, one would be gone and the other new, and a slowdown between them would not show.
// Renumbered Triton kernels pair in order. Among the other kernels that only one run has, every
// possible pair is scored, and the best are taken first. The strongest sign is that the same
// operators launched both with the same shapes. Failing that, they need similar names or the same
// library class, about the same place in the program, and about as many launches.
#pragma once

#include <map>
#include <string_view>

#include "analysis/compare/run.h"

namespace purlin {

struct Rename {
  enum class By { kOperator, kFamily };
  std::string_view old_name;
  By paired_by = By::kFamily;
};

// By the name in `after`. No kernel is in two pairs.
std::map<std::string_view, Rename> FindRenames(const RunKernels& before, const RunKernels& after);

}  // namespace purlin
