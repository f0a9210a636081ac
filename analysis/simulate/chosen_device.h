// The GPU that a user names, or that a job ran on.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/named_text.h"
#include "base/status.h"
#include "gpu/device.h"
#include "proto/messages.h"

namespace purlin {

// A GPU file, with its simulator constants checked.
absl::StatusOr<Device> ReadGpuFile(const NamedText& file);

// By a model's name, or an architecture's.
absl::StatusOr<Device> DeviceNamed(std::string_view name);

struct RankDevice {
  Device device;      // cut down, if the rank had a partition
  std::string doubt;  // a warning, if the files fit several models, or none exactly
};

// The GPU that a rank ran on: `named` if there is one, else by the job's --arch, else by its files.
absl::StatusOr<RankDevice> DeviceOfRank(const std::optional<Device>& named,
                                        std::string_view job_arch, const pb::Gpu& gpu);

// Its name, and for a partition how much of the whole it is.
std::string LabelOfDevice(const Device& device);

// The model that stands for an architecture such as gfx942, which several share. Null for any other
// name.
const Device* TypicalDeviceOf(std::string_view gfx);

}  // namespace purlin
