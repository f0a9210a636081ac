#include "worker/forecast/kernel_hints.h"

#include <algorithm>
#include <initializer_list>
#include <string>

#include "base/strings.h"
#include "gpu/kernel_classes.h"

namespace purlin {
namespace {

bool Mentions(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return Contains(name, part); });
}

// Tensile spells the type after the layouts: Cijk_Alik_Bljk_BBS_..., Cijk_Ailk_Bljk_DB_...
Precision TensileType(std::string_view name) {
  const std::vector<std::string_view> fields = Split(name.substr(name.find("cijk_")), '_');
  const std::string_view type = fields.size() > 3 ? fields[3] : "";
  if (type.starts_with('d') || type.starts_with('z')) return kFp64;
  if (type.starts_with('s') || type.starts_with('c')) return Contains(name, "_mx_") ? kTf32 : kFp32;
  if (type.starts_with("f8") || type.starts_with("b8")) return kFp8;
  return type.starts_with("i8") ? kInt8 : kFp16;
}

// Names often give the wider type of the sums too, so the narrowest one mentioned is the operands'.
Precision TypeInName(std::string_view name) {
  if (Contains(name, "cijk_")) return TensileType(name);
  if (Mentions(name, {"fp8", "e4m3", "e5m2", "a8w8"})) return kFp8;
  if (Mentions(name, {"int8", "i8i8"})) return kInt8;
  if (Mentions(name, {"f16", "fp16", "half", "bfloat"})) return kFp16;
  if (Contains(name, "tf32")) return kTf32;
  if (Mentions(name, {"dgemm", "zgemm", "f64", "fp64", "double", "d884"})) return kFp64;
  if (Mentions(name, {"sgemm", "cgemm", "scudnn", "f32", "fp32", "float"})) return kFp32;
  return kFp16;
}

}  // namespace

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
  return {kind, TypeInName(lower)};
}

bool CopyLeavesTheGpu(std::string_view name) {
  return !Mentions(Lower(name), {"dtod", "d2d", "device_to_device", "copybuffer"});
}

}  // namespace purlin
