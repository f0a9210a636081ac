#include "analysis/forecast/counted_work.h"

#include <cmath>

#include "analysis/merge/counter_block.h"
#include "gpu/roofline_counters.h"

namespace purlin {
namespace {

// A data sheet counts a multiply-add as two operations, so any other instruction takes the time of
// two. Transcendental functions run at a quarter of the rate.
double SlotsOf(OperationClass kind) {
  if (IsMatrixClass(kind) || kind == kFmaF16 || kind == kFmaF32 || kind == kFmaF64) return 1;
  return kind == kTransF16 || kind == kTransF32 || kind == kTransF64 ? 8 : 2;
}

// Integer and other instructions are left to the part of the time that follows the clock.
std::optional<Precision> TypeOfClass(OperationClass kind) {
  if (kind <= kTransF16 || kind == kMatrixF16) return kFp16;
  if (kind <= kTransF32 || kind == kMatrixF32) return kFp32;
  if (kind <= kTransF64 || kind == kMatrixF64) return kFp64;
  if (kind == kMatrixBf16) return kBf16;
  if (kind == kMatrixF8) return kFp8;
  if (kind == kMatrixI8) return kInt8;
  if (kind == kMatrixF6F4) return kFp4;
  return std::nullopt;
}

Demand DemandOf(const LaunchWork& work) {
  Demand demand{.bytes = work.bytes[kHbm], .counted = true};
  for (int i = 0; i < kOperationClasses; ++i) {
    const auto kind = static_cast<OperationClass>(i);
    if (const std::optional<Precision> type = TypeOfClass(kind)) {
      (IsMatrixClass(kind) ? demand.matrix : demand.vector)[*type] +=
          SlotsOf(kind) * work.operations[kind];
    }
  }
  return demand;
}

// Counters mean the same on every model of an architecture.
const GpuModel* ModelOfCounters(const Rank& rank, const Device& device) {
  for (const GpuModel& model : GpuModels()) {
    if (rank.gpu.gfx().starts_with(model.gfx)) return &model;
  }
  return GpuModelInProductName(device.name);
}

struct CounterSums {
  std::vector<double> sums;
  std::vector<int64_t> launches;
};

// For each of Rank::shapes.
absl::StatusOr<std::vector<CounterSums>> SumCounters(const Rank& rank,
                                                     std::span<const std::string> names) {
  std::vector<CounterSums> shapes(
      rank.shapes.size(), {std::vector<double>(names.size()), std::vector<int64_t>(names.size())});
  std::vector<double> values;
  for (const std::vector<uint32_t>& batch : LaunchBatches(rank)) {
    const CounterBlock block(rank, batch);
    values.resize(batch.size());
    for (size_t counter = 0; counter < names.size(); ++counter) {
      RETURN_IF_ERROR(block.Read(rank.counters.Find(names[counter]).value(), values));
      for (size_t i = 0; i < batch.size(); ++i) {
        if (std::isnan(values[i])) continue;
        CounterSums& shape = shapes[rank.SiteOf(rank.launches[batch[i]]).shape];
        shape.sums[counter] += values[i];
        ++shape.launches[counter];
      }
    }
  }
  return shapes;
}

}  // namespace

absl::StatusOr<std::vector<std::optional<Demand>>> CountDemands(const Rank& rank,
                                                                const Device& device) {
  std::vector<std::optional<Demand>> demands(rank.shapes.size());
  std::vector<std::string> names;
  for (const std::string& name : RooflineCounterNames()) {
    if (rank.counters.Find(name)) names.push_back(name);
  }
  const GpuModel* model = ModelOfCounters(rank, device);
  if (model == nullptr || names.empty()) return demands;
  const absl::StatusOr<CounterRecipe> recipe = CounterRecipe::For(names, *model);
  if (!recipe.ok()) return demands;
  ASSIGN_OR_RETURN(const std::vector<CounterSums> shapes, SumCounters(rank, names));
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (const auto work = recipe->MeanWork(shapes[i].sums, shapes[i].launches)) {
      demands[i] = DemandOf(*work);
    }
  }
  return demands;
}

}  // namespace purlin
