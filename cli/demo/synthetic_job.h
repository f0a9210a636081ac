// A made-up solver on MI300X GPUs, written as the files that rocprofv3 would leave.
#pragma once

#include <optional>
#include <string>

#include "base/status.h"

namespace purlin {

struct SyntheticJob {
  int ranks = 8;
  int steps = 25;
  int seed = 1;  // of the noise
  // A new compiler makes one kernel spill registers, so that it moves more bytes.
  bool spills = false;
  std::optional<int> slow_rank;
};

// A kernel trace and the roofline's counter passes for each rank.
absl::Status WriteSyntheticJob(const SyntheticJob& job, const std::string& folder);

}  // namespace purlin
