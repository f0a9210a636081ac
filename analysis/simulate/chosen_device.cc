#include "analysis/simulate/chosen_device.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "analysis/simulate/kernel_kind.h"
#include "base/base_name.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "gpu/catalogue.h"
#include "gpu/product_name.h"
#include "shard/trace_schema.h"

namespace purlin {
namespace {

// Partitions are equal, and a GPU has at most eight.
bool FitsUnits(const Device& device, int units) {
  return units <= 0 || (device.compute_units % units == 0 && device.compute_units / units <= 8);
}

// A property of the GPU, in `unit`s. 0 if it states none.
double StatedFigure(const pb::Gpu& gpu, std::string_view name, double unit) {
  const auto property = std::ranges::find(gpu.properties(), name, &pb::Property::name);
  return property == gpu.properties().end() ? 0 : ParseDouble(property->value()).value_or(0) / unit;
}

// Keeps the models that fit the GPU's memory and clock, if it states them and any model does.
// Runtimes report somewhat less memory than is fitted, and round the clock. The tolerances are
// judgements, wide enough for that and narrower than the gaps between models.
void NarrowByFigures(const pb::Gpu& gpu, std::vector<const Device*>& models) {
  const double memory = StatedFigure(gpu, schema::kMemoryBytesProperty, 0x1p30);
  const double clock = StatedFigure(gpu, "max_sclk", 1);
  const auto memory_differs = [&](const Device* model) {
    const auto near = [&](double gb) { return std::abs(memory - gb) < 0.1 * gb; };
    // A partition may have its share of the memory, or see all of it.
    return !near(model->memory_gb) &&
           !near(model->memory_gb * gpu.compute_units() / model->compute_units);
  };
  const auto clock_differs = [&](const Device* model) {
    return std::abs(clock / model->clock_mhz - 1) > 0.02;
  };
  if (!std::ranges::all_of(models, memory_differs)) std::erase_if(models, memory_differs);
  if (!std::ranges::all_of(models, clock_differs)) std::erase_if(models, clock_differs);
}

// The model in the product name. Some boards' names leave out the memory that tells two models
// apart: an "NVIDIA A100-PG509-200" is an A100-40GB.
const Device* DeviceInProduct(const pb::Gpu& gpu) {
  const Device* named = DeviceInProductName(gpu.product(), gpu.compute_units());
  if (named == nullptr) return nullptr;
  std::vector<const Device*> models = {named};
  for (const Device& other : Devices()) {
    if (other.name.starts_with(named->name + "-") && other.fabric == named->fabric &&
        other.compute_units == gpu.compute_units()) {
      models.push_back(&other);
    }
  }
  NarrowByFigures(gpu, models);
  return models.front();
}

absl::StatusOr<RankDevice> DeviceInFiles(const pb::Gpu& gpu) {
  if (const Device* named = DeviceInProduct(gpu)) return RankDevice{*named};
  const std::string gfx = gpu.gfx().substr(0, gpu.gfx().find(':'));
  std::vector<const Device*> fitting;
  // A model that is named and not known must not pass as a part of one that is.
  const bool names_another = !InstinctModelIn(gpu.product()).empty();
  for (const GpuEntry& entry : GpuCatalogue()) {
    if (entry.architecture == gfx && entry.device != nullptr && !names_another &&
        FitsUnits(*entry.device, gpu.compute_units())) {
      fitting.push_back(entry.device);
    }
  }
  if (fitting.empty()) {
    const std::string stated = gpu.product().empty() ? gfx : gpu.product();
    return FailedPrecondition("%s; give --arch or --gpu_arch_json_path",
                              stated.empty() ? "the files do not name the GPU"
                                             : StrCat("'", stated, "' is not a known GPU"));
  }
  // A whole GPU is more likely than a partition, and the typical model than another.
  std::ranges::stable_sort(fitting, {}, [&](const Device* model) {
    return std::pair(model->compute_units != gpu.compute_units(), model != TypicalDeviceOf(gfx));
  });
  NarrowByFigures(gpu, fitting);
  RankDevice found{*fitting.front()};
  if (fitting.size() > 1) {
    std::vector<std::string> names(fitting.size());
    std::ranges::transform(fitting, names.begin(), &Device::name);
    found.doubt = StrCat("the files fit each of ", Join(names, ", "), "; the model assumes ",
                         names.front(), " unless --arch says otherwise");
  }
  return found;
}

// These cards have far slower links than the SXM boards that the built-in figures are for.
bool IsSlowerCard(const Device& device, std::string_view product) {
  return (device.architecture == "hopper" || device.architecture == "volta") &&
         device.fabric.topology == Topology::kSwitch &&
         (ContainsIgnoringCase(product, "PCIe") || ContainsIgnoringCase(product, "NVL"));
}

}  // namespace

absl::StatusOr<Device> ReadGpuFile(const NamedText& file) {
  ASSIGN_OR_RETURN(Device device, ParseDeviceFile(file.name, file.contents));
  RETURN_IF_ERROR(WithContext(ValidateConstants(device), BaseName(file.name)));
  SplitKindsByType(device);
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
  const Device* stated = DeviceInProduct(gpu);
  if (found.device.from_file || (stated != nullptr && stated->name != found.device.name)) {
    return found;
  }
  if (IsSlowerCard(found.device, gpu.product())) {
    found.doubt = StrCat("the figures are an SXM board's, not those of '", gpu.product(),
                         "'; give its own with --gpu_arch_json_path");
  }
  const int units = gpu.compute_units();
  // A Radeon has no partitions. HIP counts its units in pairs.
  if (units > 0 && units < found.device.compute_units &&
      !found.device.architecture.starts_with("rdna") &&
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
