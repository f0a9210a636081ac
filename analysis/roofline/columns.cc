#include "analysis/roofline/columns.h"

#include <algorithm>

namespace purlin {
namespace {

bool IsMeasured(const OperationType& type, const RooflinePlan& plan) {
  return std::ranges::any_of(plan.recipes, [&](const CounterRecipe& recipe) {
    return recipe.Measures(static_cast<OperationClass>(type.first));
  });
}

}  // namespace

void WriteOperations(const Figures& figures, const RooflinePlan& plan, RowWriter& row) {
  for (size_t i = 0; i < plan.counters.size(); ++i) {
    row.Add(WholeIfExact(figures.counters()[i]), plan.counters[i]);
  }
  for (const OperationType& type : kOperationTypes) {
    if (IsMeasured(type, plan))
      row.Add(WholeIfExact(figures.OperationsOf(type)), "TOTAL_", type.name);
  }
}

void WriteRoofs(const Figures& figures, const Roofline& roofline, const GpuModel& model,
                const RooflinePlan& plan, RowWriter& row) {
  // Positions in kOperationTypes: among the intensities, the narrow matrix types come first.
  constexpr auto kOrder = std::to_array<size_t>({0, 1, 2, 3, 4, 5, 10, 11, 12, 6, 7, 8, 9});
  for (const MemoryLevel level : {kLds, kL2, kVectorL1, kHbm}) {
    const std::string_view name = kMemoryLevelNames[level];
    row.Add(roofline.intensity[level], "AI_", name, "_TOT");
    for (const size_t type : kOrder) {
      if (!IsMeasured(kOperationTypes[type], plan)) continue;
      row.Add(figures.values[Figures::IntensityAt(level, type)], "AI_", name, "_",
              kOperationTypes[type].name);
    }
  }
  for (int level = 0; level < kMemoryLevels; ++level) {
    row.Add(roofline.curved_roofs[level], kMemoryLevelNames[level], "_BW_PEAK");
  }
  row.Add(roofline.linear_roofs[kHbm], "HBM_BW_PEAK_LINEAR");
  row.Add(roofline.linear_roofs[kLds], "LDS_BW_PEAK_LINEAR");
  row.Add(roofline.mix.peak, "KERNEL_COMPUTE_PEAK");
  row.Add(model.peak[kMatrixF64], "COMPUTE_PEAK");
  row.Add(roofline.mix.hbm_alpha, "HBM_ALPHA");
  row.Add(roofline.mix.lds_alpha, "LDS_ALPHA");
}

std::string LimiterLabel(const Roof& roof, const GpuModel& model) {
  return StrCat(LimiterName(roof.limiter), " (", model.name, ")");
}

}  // namespace purlin
