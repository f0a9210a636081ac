// The GPU whose counters are to be collected.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace purlin {

struct TargetGpu {
  std::string name;  // "MI300X", or the architecture if the model is unknown
  std::string gfx;   // "gfx942"
  bool has_roofline = false;
  int l2_channels = 0;  // of the partition, if it is one
  int channels_per_die = 1;
  std::string doubt;  // a warning
};

// `arch` is a model, an architecture, or empty for the GPU that rocminfo lists. With a launcher the
// program may run on other GPUs than this machine's.
absl::StatusOr<TargetGpu> ChooseTargetGpu(std::string_view arch, bool runs_here);

}  // namespace purlin
