// The JSON form of a Device, for device.cc and device_json.cc alone.
#pragma once

#include <vector>

#include "gpu/device.h"

namespace purlin {

// The devices of gpu/data/devices.json, with the constants of gpu/data/simulator/.
absl::StatusOr<std::vector<Device>> ParseBuiltInDevices();

}  // namespace purlin
