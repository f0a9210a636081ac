#include "commands/roofline/extractor_columns.h"

#include <algorithm>
#include <array>

#include "base/strings.h"

namespace purlin {
namespace {

bool IsMeasured(const OperationType& type, const RooflinePlan& plan) {
  return std::ranges::any_of(plan.recipes, [&](const CounterRecipe& recipe) {
    return recipe.Measures(static_cast<OperationClass>(type.first));
  });
}

}  // namespace

void WriteCounters(const Figures& figures, std::span<const std::string> names, RowWriter& row) {
  for (size_t i = 0; i < names.size(); ++i) row.Keep(names[i], WholeIfExact(figures.counters()[i]));
}

void WriteOperations(const Figures& figures, const RooflinePlan& plan, RowWriter& row) {
  WriteCounters(figures, plan.counters, row);
  for (const OperationType& type : kOperationTypes) {
    if (IsMeasured(type, plan))
      row.Keep({"TOTAL_", type.name}, WholeIfExact(figures.OperationsOf(type)));
  }
}

void WriteRoofs(const Figures& figures, const Roofline& roofline, const GpuModel& model,
                const RooflinePlan& plan, RowWriter& row) {
  // Positions in kOperationTypes: among the intensities, the narrow matrix types come first.
  constexpr auto kOrder = std::to_array<size_t>({0, 1, 2, 3, 4, 5, 10, 11, 12, 6, 7, 8, 9});
  for (const MemoryLevel level : {kLds, kL2, kVectorL1, kHbm}) {
    const std::string_view name = kMemoryLevelNames[level];
    row.Keep({"AI_", name, "_TOT"}, roofline.intensity[level]);
    for (const size_t type : kOrder) {
      if (!IsMeasured(kOperationTypes[type], plan)) continue;
      row.Keep({"AI_", name, "_", kOperationTypes[type].name},
               figures.values[Figures::IntensityAt(level, type)]);
    }
  }
  for (int level = 0; level < kMemoryLevels; ++level) {
    row.Keep({kMemoryLevelNames[level], "_BW_PEAK"}, roofline.curved_roofs[level]);
  }
  row.Keep("HBM_BW_PEAK_LINEAR", roofline.linear_roofs[kHbm]);
  row.Keep("LDS_BW_PEAK_LINEAR", roofline.linear_roofs[kLds]);
  row.Keep("KERNEL_COMPUTE_PEAK", roofline.mix.peak);
  row.Keep("COMPUTE_PEAK", model.peak[kMatrixF64]);
  row.Keep("HBM_ALPHA", roofline.mix.hbm_alpha);
  row.Keep("LDS_ALPHA", roofline.mix.lds_alpha);
}

std::string LimiterLabel(const Roof& roof, const GpuModel& model) {
  return StrCat(LimiterName(roof.limiter), " (", model.name, ")");
}

}  // namespace purlin
