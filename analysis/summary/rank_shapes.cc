#include "analysis/summary/rank_shapes.h"

#include <algorithm>
#include <map>
#include <vector>

#include "gpu/kernel_transfers.h"
#include "shard/summary_keys.h"

namespace purlin {
namespace {

// Keeps a rank's row to a few kilobytes. The value is judgement; other shapes count in rest_ns.
constexpr size_t kMaxShapes = 128;

struct ShapeTotals {
  uint32_t kernel = 0;
  int64_t count = 0;
  double typical_ns = 0;
  double instructions = 0;
  int64_t counted = 0;
};

}  // namespace

pb::RankShapes CostliestShapes(const pb::Summary& summary) {
  const auto& counters = summary.counter_names();
  const auto valu =
      static_cast<int>(std::ranges::find(counters, "SQ_INSTS_VALU") - counters.begin());
  std::map<uint32_t, ShapeTotals> by_key;
  for (const pb::KernelSummary& kernel : summary.kernels()) {
    // Fills are left out too, since only some tracers file them as kernels.
    if (!TransferOfKernel(kernel.name()).empty()) continue;
    const uint32_t kernel_key = KernelKey(kernel.name());
    for (const pb::ShapeSummary& shape : kernel.shapes()) {
      ShapeTotals& totals = by_key[ShapeKey(kernel_key, shape.shape())];
      totals.kernel = kernel_key;
      totals.count += shape.count();
      totals.typical_ns += shape.typical_total_ns();
      if (valu >= shape.counter_sums_size()) continue;
      totals.instructions += shape.counter_sums(valu);
      totals.counted += shape.counter_launches(valu);
    }
  }
  std::vector<std::pair<uint32_t, ShapeTotals>> ordered(by_key.begin(), by_key.end());
  std::ranges::stable_sort(ordered, {}, [](const auto& entry) { return -entry.second.typical_ns; });

  pb::RankShapes shapes;
  for (const auto& [key, totals] : ordered) {
    if (shapes.shapes_size() == kMaxShapes || totals.typical_ns <= 0) {
      shapes.set_rest_ns(shapes.rest_ns() + totals.typical_ns);
      continue;
    }
    shapes.add_kernels(totals.kernel);
    shapes.add_shapes(key);
    shapes.add_counts(totals.count);
    shapes.add_median_ns(static_cast<float>(totals.typical_ns / totals.count));
    shapes.add_instructions(
        totals.counted > 0 ? static_cast<float>(totals.instructions / totals.counted) : 0);
  }
  return shapes;
}

}  // namespace purlin
