#include "analysis/forecast/kernel_hints.h"

#include <string>

#include "analysis/operators/kernel_traits.h"
#include "base/strings.h"
#include "gpu/kernel_classes.h"

namespace purlin {

WorkKind KindOfClass(std::string_view name) {
  if (Contains(name, "GEMM")) return WorkKind::kGemm;
  if (Mentions(name, {"SDPA", "Attention"})) return WorkKind::kAttention;
  return Contains(name, "CONV") ? WorkKind::kConvolution : WorkKind::kOther;
}

KernelHint HintOfKernel(std::string_view name) {
  const std::string lower = Lower(name);
  const WorkKind kind = KindOfClass(ClassOfKernel(name));
  // Decoding, matrix-vector products and helper kernels use each number that they load only once or
  // twice.
  if (kind == WorkKind::kOther ||
      Mentions(lower, {"gemv", "wvsplitk", "paged", "decode", "splitkv", "reduce", "cache",
                       "unified_attention", "im2col", "im2d2col"})) {
    return {.kind = kind};
  }
  return {kind, TypeInName(name)};
}

}  // namespace purlin
