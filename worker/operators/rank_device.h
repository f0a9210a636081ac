// The GPU that a rank ran on, as far as its files tell.
#pragma once

#include <optional>

#include "gpu/device.h"
#include "proto/messages.h"
#include "proto/workload.h"

namespace purlin {

// By the job's --arch, the product's name, or else its compute units, memory and clock. A partition
// gets its share of the whole.
std::optional<Device> DeviceOfRank(const JobShards& job, const pb::Gpu& gpu);

}  // namespace purlin
