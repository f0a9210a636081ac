// Weighs a bundle's jobs by their allocations, as analysis/fleet/allocation_weights.h explains.
#pragma once

#include <optional>
#include <span>

#include "proto/server_api.h"

namespace purlin {

// `stated` has, for each member, any GPU hours that take the place of those it was pushed with.
absl::Status WeighByGpuHours(ServerApi& server, std::span<const std::optional<double>> stated,
                             pb::BundleRecord& bundle);

}  // namespace purlin
