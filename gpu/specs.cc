#include "gpu/specs.h"

#include <algorithm>
#include <vector>

#include "base/strings.h"
#include "gpu/catalogue.h"

namespace purlin {

GpuModel GpuModel::Partition(int units) const {
  GpuModel part = *this;
  const double share = static_cast<double>(units) / compute_units;
  part.compute_units = units;
  part.dies = std::max(1, dies * units / compute_units);
  for (double& rate : part.bandwidth) rate *= share;
  for (double& rate : part.peak) rate *= share;
  return part;
}

GpuModel GpuModel::Corrected() const {
  GpuModel corrected = *this;
  corrected.peak[kFmaF16] *= 2;
  return corrected;
}

absl::StatusOr<const GpuModel*> FindGpuModel(std::string_view name) {
  const GpuEntry* gpu = FindGpuEntry(name);
  if (gpu != nullptr && gpu->model != nullptr) return gpu->model;
  std::vector<std::string> known;
  for (const GpuModel& model : GpuModels()) known.push_back(model.name);
  return InvalidArgument("no roofline peaks are known for '%s'; the models are %s", name,
                         Join(known, ", "));
}

const GpuModel* GpuModelInProductName(std::string_view product) {
  std::vector<const GpuEntry*> gpus = GpusInProductName(product);
  std::erase_if(gpus, [](const GpuEntry* gpu) { return gpu->model == nullptr; });
  return gpus.size() == 1 ? gpus.front()->model : nullptr;  // "MI250X/MI250" settles nothing
}

}  // namespace purlin
