#include "gpu/specs.h"

#include <algorithm>
#include <vector>

#include "base/numbers.h"
#include "base/strings.h"
#include "gpu/data_files.h"
#include "gpu/product_name.h"

namespace purlin {
namespace {

// The file is part of the build, and a test checks every model that it yields.
std::vector<GpuModel> ParseModels(std::string_view text) {
  std::vector<GpuModel> models;
  for (const std::string_view line : Split(text, '\n')) {
    const std::vector<std::string_view> words = SplitWords(line.substr(0, line.find('#')));
    if (words.empty()) continue;
    const auto number = [&](size_t i) { return ParseDouble(words.at(i)).value(); };
    if (words[0] == "model") {
      models.push_back({std::string(words.at(1)), std::string(words.at(2)),
                        static_cast<int>(number(3)), static_cast<int>(number(4))});
    } else if (words[0] == "bandwidth") {
      models.back().bandwidth = {number(1), number(2), number(3), number(4)};
    } else {
      const size_t index =
          std::ranges::find(kOperationClassNames, words[0]) - kOperationClassNames.begin();
      models.back().peak.at(index) = number(1);
      models.back().hbm_alpha.at(index) = number(2);
      models.back().lds_alpha.at(index) = number(3);
    }
  }
  return models;
}

}  // namespace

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

std::span<const GpuModel> GpuModels() {
  static const std::vector<GpuModel> models = ParseModels(ContentsOf(GpuDataFiles(), "models.txt"));
  return models;
}

absl::StatusOr<const GpuModel*> FindGpuModel(std::string_view name) {
  const std::string plain = LettersAndDigits(name);
  std::vector<std::string> known;
  for (const GpuModel& model : GpuModels()) {
    if (model.name == plain) return &model;
    known.push_back(model.name);
  }
  return InvalidArgument("no roofline peaks are known for '%s'; the models are %s", name,
                         Join(known, ", "));
}

const GpuModel* GpuModelInProductName(std::string_view product) {
  const GpuModel* found = nullptr;
  for (const GpuModel& model : GpuModels()) {
    if (!ProductNames(product, model.name)) continue;
    if (found != nullptr) return nullptr;  // "MI250X/MI250" settles nothing
    found = &model;
  }
  return found;
}

}  // namespace purlin
