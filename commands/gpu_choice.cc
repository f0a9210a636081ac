#include "commands/gpu_choice.h"

#include "analysis/simulate/chosen_device.h"
#include "commands/common_flags.h"

namespace purlin {

absl::StatusOr<std::optional<Device>> ChosenDevice(const GpuChoice& choice, const Flags& flags) {
  if (choice.file) return ReadGpuFile(*choice.file);
  if (choice.model) return DeviceNamed(*choice.model);
  ASSIGN_OR_RETURN(const SourceOptions source, kSourceFlags.Read(flags));
  if (!source.arch.empty()) return DeviceNamed(source.arch);
  return std::nullopt;
}

}  // namespace purlin
