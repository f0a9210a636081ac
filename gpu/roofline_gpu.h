// Which GPU's ceilings apply: the model that the user names, checked against the data, or else the
// one that the data settles. A partition gets its share of every ceiling.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "gpu/specs.h"

namespace purlin {

// What the profiler's files say. Empty and 0 mean not stated.
struct GpuEvidence {
  std::string_view gfx;
  std::string_view product;
  int compute_units = 0;
  std::span<const std::string> counters;
  // The dies, if the files say that the GPU is not partitioned.
  int unpartitioned_dies = 0;
};

struct RooflineGpu {
  GpuModel model;     // cut down, if it is a partition
  std::string label;  // "MI300X", or "MI300X (38 of 304 CUs)"
  std::string doubt;  // a warning, if the files suggest another model of the same architecture
};

// FailedPrecondition, with the GPU's name, if the files describe one that has no ceilings.
absl::Status CheckHasCeilings(const GpuEvidence& evidence);

// `arch` is the value of --arch, or empty. A gfx name only stands in for that of the files.
// InvalidArgument means that the model is unknown or of another architecture than the data, and
// FailedPrecondition that the data settles no model with ceilings.
absl::StatusOr<RooflineGpu> ChooseRooflineGpu(std::string_view arch, const GpuEvidence& evidence);

}  // namespace purlin
