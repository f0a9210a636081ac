// Frameworks give an AMD GPU a "compute capability", which is the first two parts of its gfx name.
#pragma once

#include <cstdint>
#include <string>

#include "base/strings.h"
#include "proto/messages.h"

namespace purlin {

// Empty if that, with the GPU's product name and compute units, does not settle it.
inline std::string GfxOfCapability(int64_t major, int64_t minor, const pb::Gpu& gpu) {
  if (major != 9) return "";
  if (minor == 4) return "gfx942";
  if (minor == 5) return "gfx950";
  if (minor != 0) return "";
  if (Contains(gpu.product(), "MI100")) return "gfx908";
  // An MI100 has 120 compute units, and older GPUs at most 64.
  const bool sized_as_mi200 = gpu.compute_units() > 64 && gpu.compute_units() != 120;
  return Contains(gpu.product(), "MI2") || sized_as_mi200 ? "gfx90a" : "";
}

}  // namespace purlin
