// Kernels that do the same job under another name: another Tensile tile, a renumbered Triton
// kernel.
#pragma once

#include <map>
#include <string_view>

#include "analysis/compare/run.h"

namespace purlin {

struct Rename {
  std::string_view old_name;
  std::string_view paired_by;  // "operator and shape" or "family and position"
};

// By the name in `after`. No kernel is in two pairs.
std::map<std::string_view, Rename> FindRenames(const std::map<std::string_view, RunKernel>& before,
                                               const std::map<std::string_view, RunKernel>& after);

}  // namespace purlin
