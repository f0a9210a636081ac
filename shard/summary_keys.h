// Short keys for kernels and launch shapes in a rank's row of a summary. Frozen: they are stored.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/digest.h"
#include "base/strings.h"
#include "proto/summary.pb.h"

namespace purlin {

inline uint32_t KernelKey(std::string_view name) { return static_cast<uint32_t>(Checksum(name)); }

// Launches with one key do the same amount of work, as far as a trace can tell.
inline uint32_t ShapeKey(uint32_t kernel_key, const v1::LaunchShape& shape) {
  return KernelKey(
      StrCat(kernel_key, "/", shape.grid(), "/", shape.workgroup(), "/", shape.lds_bytes()));
}

}  // namespace purlin
