// What a rank's kernels asked of the GPU, by its counters.
#pragma once

#include <optional>
#include <vector>

#include "analysis/forecast/work.h"
#include "analysis/merge/rank.h"

namespace purlin {

// The mean launch's demand, for each of Rank::shapes. Empty where counters are missing.
absl::StatusOr<std::vector<std::optional<Demand>>> CountDemands(const Rank& rank,
                                                                const Device& device);

}  // namespace purlin
