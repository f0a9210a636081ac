#include "worker/operators/rank_device.h"

#include <cmath>

#include "base/numbers.h"
#include "base/strings.h"
#include "proto/trace_schema.h"
#include "worker/simulate/chosen_device.h"

namespace purlin {
namespace {

// True if the GPU does not state the property.
bool Agrees(const pb::Gpu& gpu, std::string_view name, double expected, double tolerance) {
  for (const pb::Property& property : gpu.properties()) {
    const std::optional<double> value = ParseDouble(property.value());
    if (property.name() == name && value) return std::abs(*value / expected - 1) <= tolerance;
  }
  return true;
}

// Null unless exactly one built-in AMD GPU fits.
const Device* ByFigures(const pb::Gpu& gpu) {
  if (gpu.gfx().empty()) return nullptr;
  std::vector<const Device*> fitting;
  for (const Device& device : Devices()) {
    // Runtimes report somewhat less memory than is fitted.
    if (device.vendor == "AMD" && device.compute_units == gpu.compute_units() &&
        Agrees(gpu, schema::kMemoryBytesProperty, device.memory_gb * 0x1p30, 0.1)) {
      fitting.push_back(&device);
    }
  }
  if (fitting.size() > 1) {
    std::erase_if(fitting, [&](const Device* device) {
      return !Agrees(gpu, "max_sclk", device->clock_mhz, 0.02);
    });
  }
  return fitting.size() == 1 ? fitting.front() : nullptr;
}

}  // namespace

std::optional<Device> DeviceOfRank(const JobShards& job, const pb::Gpu& gpu) {
  const Device* device = DeviceInProductName(job.arch);
  if (device == nullptr) device = DeviceInProductName(gpu.product());
  if (device == nullptr) device = ByFigures(gpu);
  if (device == nullptr) device = TypicalDeviceOf(job.arch);
  if (device == nullptr) return std::nullopt;
  const int units = gpu.compute_units();
  const bool is_partition =
      units > 0 && units < device->compute_units && device->compute_units % units == 0;
  if (!is_partition) return *device;
  Device part = device->Partition(units);
  StrAppend(&part.name, " (", units, " CUs)");
  return part;
}

}  // namespace purlin
