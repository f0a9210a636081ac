// The GPU that a command's flags name, or that a job ran on.
#pragma once

#include <optional>
#include <string_view>

#include "base/status.h"
#include "gpu/device.h"
#include "proto/query.h"

namespace purlin {

// A GPU file, with its simulator constants checked.
absl::StatusOr<Device> ReadGpuFile(const FlagFile& file);

// By --gpu_arch_json_path, --gpu_arch_platform or --arch. Empty if none is given.
absl::StatusOr<std::optional<Device>> DeviceNamedByFlags(const Flags& flags);

// The model that stands for an architecture such as gfx942, which several share. Null for any other
// name.
const Device* TypicalDeviceOf(std::string_view gfx);

}  // namespace purlin
