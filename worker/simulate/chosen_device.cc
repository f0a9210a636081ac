#include "worker/simulate/chosen_device.h"

#include <utility>

#include "base/strings.h"
#include "worker/simulate/simulator.h"

namespace purlin {

absl::StatusOr<Device> ReadGpuFile(const FlagFile& file) {
  ASSIGN_OR_RETURN(Device device, ParseDeviceFile(file.name, file.contents));
  RETURN_IF_ERROR(
      WithContext(ValidateConstants(device), file.name.substr(file.name.rfind('/') + 1)));
  return device;
}

absl::StatusOr<std::optional<Device>> DeviceNamedByFlags(const Flags& flags) {
  const std::vector<FlagFile> files = flags.Files("gpu_arch_json_path");
  if (!files.empty()) return ReadGpuFile(files.back());
  for (const std::string_view flag : {"gpu_arch_platform", "arch"}) {
    if (!flags.Has(flag)) continue;
    if (const Device* typical = TypicalDeviceOf(flags.Text(flag))) return *typical;
    return FindDevice(flags.Text(flag));
  }
  return std::nullopt;
}

const Device* TypicalDeviceOf(std::string_view gfx) {
  for (const auto& [architecture, model] :
       {std::pair{"gfx90a", "MI250X"}, {"gfx942", "MI300X"}, {"gfx950", "MI355X"}}) {
    if (EqualsIgnoringCase(gfx, architecture)) return DeviceInProductName(model);
  }
  return nullptr;
}

}  // namespace purlin
