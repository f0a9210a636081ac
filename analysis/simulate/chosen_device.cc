#include "analysis/simulate/chosen_device.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "analysis/simulate/simulator.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "gpu/catalogue.h"
#include "gpu/specs.h"
#include "shard/trace_schema.h"

namespace purlin {
namespace {

// Partitions are equal, and a GPU has at most eight.
bool FitsUnits(const Device& device, int units) {
  return units <= 0 || (device.compute_units % units == 0 && device.compute_units / units <= 8);
}

// Keeps the models whose figure is near the GPU's property, if it states one and any is.
void NarrowBy(const pb::Gpu& gpu, std::string_view name, double Device::* figure, double unit,
              double tolerance, std::vector<std::string>& models) {
  const auto property = std::ranges::find(gpu.properties(), name, &pb::Property::name);
  if (property == gpu.properties().end()) return;
  const double stated = ParseDouble(property->value()).value_or(0) / unit;
  const auto differs = [&](const std::string& model) {
    return std::abs(stated / DeviceInProductName(model)->*figure - 1) > tolerance;
  };
  if (!std::ranges::all_of(models, differs)) std::erase_if(models, differs);
}

absl::StatusOr<RankDevice> DeviceInFiles(const pb::Gpu& gpu) {
  if (const Device* named = DeviceInProductName(gpu.product())) return RankDevice{*named};
  const std::string gfx = gpu.gfx().substr(0, gpu.gfx().find(':'));
  std::vector<std::string> fitting;
  if (const Device* typical = TypicalDeviceOf(gfx);
      typical != nullptr && FitsUnits(*typical, gpu.compute_units())) {
    fitting.push_back(typical->name);
  }
  for (const GpuModel& model : GpuModels()) {
    const Device* device = DeviceInProductName(model.name);
    if (model.gfx == gfx && device != nullptr && FitsUnits(*device, gpu.compute_units()) &&
        std::ranges::count(fitting, model.name) == 0) {
      fitting.push_back(model.name);
    }
  }
  if (fitting.empty()) {
    const std::string stated = gpu.product().empty() ? gfx : gpu.product();
    return FailedPrecondition("%s; give --arch or --gpu_arch_json_path",
                              stated.empty() ? "the files do not name the GPU"
                                             : StrCat("'", stated, "' is not a known GPU"));
  }
  // Runtimes report somewhat less memory than is fitted, and round the clock. The tolerances are
  // judgements, wide enough for that and narrower than the gaps between models.
  NarrowBy(gpu, schema::kMemoryBytesProperty, &Device::memory_gb, 0x1p30, 0.1, fitting);
  NarrowBy(gpu, "max_sclk", &Device::clock_mhz, 1, 0.02, fitting);
  RankDevice found{*DeviceInProductName(fitting.front())};
  if (fitting.size() > 1) {
    found.doubt = StrCat("the files fit each of ", Join(fitting, ", "), "; the model assumes ",
                         fitting.front(), " unless --arch says otherwise");
  }
  return found;
}

// Unlike earlier GPUs' cards, these fall far short of the SXM boards that the built-in figures are
// for.
bool IsSlowerCard(const Device& device, std::string_view product) {
  return (device.name == "H100" || device.name == "H200") &&
         (ContainsIgnoringCase(product, "PCIe") || ContainsIgnoringCase(product, "NVL"));
}

}  // namespace

absl::StatusOr<Device> ReadGpuFile(const NamedText& file) {
  ASSIGN_OR_RETURN(Device device, ParseDeviceFile(file.name, file.contents));
  RETURN_IF_ERROR(
      WithContext(ValidateConstants(device), file.name.substr(file.name.rfind('/') + 1)));
  return device;
}

absl::StatusOr<Device> DeviceNamed(std::string_view name) {
  const Device* typical = TypicalDeviceOf(name);
  return FindDevice(typical != nullptr ? typical->name : name);
}

absl::StatusOr<RankDevice> DeviceOfRank(const std::optional<Device>& named,
                                        std::string_view job_arch, const pb::Gpu& gpu) {
  RankDevice found;
  if (named) {
    found.device = *named;
  } else if (!job_arch.empty()) {
    ASSIGN_OR_RETURN(found.device, DeviceNamed(job_arch));
  } else {
    ASSIGN_OR_RETURN(found, DeviceInFiles(gpu));
  }
  // A user's file, or another GPU than the files name, is meant as it stands.
  const Device* stated = DeviceInProductName(gpu.product());
  if (found.device.from_file || (stated != nullptr && stated->name != found.device.name)) {
    return found;
  }
  if (IsSlowerCard(found.device, gpu.product())) {
    found.doubt = StrCat("the figures are an SXM board's, not those of '", gpu.product(),
                         "'; give its own with --gpu_arch_json_path");
  }
  const int units = gpu.compute_units();
  if (units > 0 && units < found.device.compute_units &&
      (stated != nullptr || FitsUnits(found.device, units))) {
    found.device = found.device.Partition(units);
  }
  return found;
}

std::string LabelOfDevice(const Device& device) {
  const Device* whole = DeviceInProductName(device.name);
  if (device.from_file || whole == nullptr || whole->compute_units == device.compute_units) {
    return device.name;
  }
  return StrCat(device.name, " (", device.compute_units, " of ", whole->compute_units, " CUs)");
}

const Device* TypicalDeviceOf(std::string_view gfx) {
  const GpuEntry* typical = TypicalGpuOf(gfx);
  return typical != nullptr ? typical->device : nullptr;
}

}  // namespace purlin
