#include "analysis/roofline/figures.h"

#include <algorithm>
#include <cmath>

#include "analysis/merge/counter_block.h"
#include "shard/shard_schema.h"

namespace purlin {
namespace {

double NumberOf(int64_t value) {
  return value == kNullInt ? kNullDouble : static_cast<double>(value);
}

// A size as the first counter pass states it, and otherwise as the launch's shape does. A trace of
// ROCm 6 has the bytes that were asked for, and a pass those that were allocated.
absl::StatusOr<std::vector<int64_t>> AllocatedSizes(const Rank& rank, std::string_view column,
                                                    int64_t Shape::* field) {
  std::vector<int64_t> sizes;
  sizes.reserve(rank.launches.size());
  for (const Launch& launch : rank.launches) sizes.push_back(rank.ShapeOf(launch).*field);
  if (rank.passes.empty()) return sizes;
  const CounterPass& pass = rank.passes.front();
  const ShardTable* table = rank.shards[pass.shard].shard->FindTable(schema::kLaunches);
  if (table == nullptr) return sizes;
  ASSIGN_OR_RETURN(const std::vector<int64_t> stated, table->ReadIntegers(column));
  for (size_t i = 0; i < sizes.size(); ++i) {
    const auto row = static_cast<size_t>(pass.rows[i]);
    if (row < stated.size() && stated[row] != kNullInt) sizes[i] = stated[row];
  }
  return sizes;
}

}  // namespace

double Figures::OperationsOf(const OperationType& type) const {
  if (type.last < type.first) return values[figure::kScalar];
  double total = 0;
  for (int kind = type.first; kind <= type.last; ++kind)
    total += values[figure::kOperations + kind];
  return total;
}

void Figures::SetWork(const LaunchWork& work, double compute_peak, const CounterRecipe& recipe) {
  values[figure::kScalar] = work.scalar;
  values[figure::kAtomicBytes] = recipe.MeasuresAtomics() ? work.atomic_bytes : kNullDouble;
  values[figure::kComputePeak] = compute_peak;
  for (int kind = 0; kind < kOperationClasses; ++kind) {
    const bool known = recipe.Measures(static_cast<OperationClass>(kind)) &&
                       (kind != kOtherVector || !work.lacks_other);
    values[figure::kOperations + kind] = known ? work.operations[kind] : kNullDouble;
  }
  for (size_t type = 0; type < kOperationTypes.size(); ++type) {
    const double operations = OperationsOf(kOperationTypes[type]);
    for (int level = 0; level < kMemoryLevels; ++level) {
      values[IntensityAt(level, type)] =
          work.bytes[level] > 0 ? operations / work.bytes[level] : operations * 0;
    }
  }
}

LaunchWork Figures::Work() const {
  const auto or_zero = [&](size_t i) { return std::isnan(values[i]) ? 0 : values[i]; };
  LaunchWork work = {.scalar = or_zero(figure::kScalar),
                     .atomic_bytes = or_zero(figure::kAtomicBytes)};
  for (int kind = 0; kind < kOperationClasses; ++kind) {
    work.operations[kind] = or_zero(figure::kOperations + kind);
  }
  return work;
}

void MeanFigures::Add(const Figures& figures, double weight) {
  sums_.resize(figures.values.size());
  weights_.resize(figures.values.size());
  for (size_t i = 0; i < sums_.size(); ++i) {
    const bool measured = !std::isnan(figures.values[i]);
    sums_[i] += measured ? figures.values[i] * weight : 0;
    weights_[i] += measured ? weight : 0;
  }
}

void MeanFigures::Merge(const MeanFigures& other) {
  sums_.resize(std::max(sums_.size(), other.sums_.size()));
  weights_.resize(sums_.size());
  for (size_t i = 0; i < other.sums_.size(); ++i) {
    sums_[i] += other.sums_[i];
    weights_[i] += other.weights_[i];
  }
}

Figures MeanFigures::Get() const {
  Figures means;
  means.values.resize(std::max(sums_.size(), means.values.size()));
  for (size_t i = 0; i < sums_.size(); ++i) means.values[i] = sums_[i] / weights_[i];
  return means;
}

absl::StatusOr<bool> ForEachLaunch(const Rank& rank, std::span<const std::string> counters,
                                   bool whole_counters,
                                   const std::function<bool(size_t, Figures&)>& visit) {
  ASSIGN_OR_RETURN(const auto queues, rank.ReadLaunchColumn(schema::kQueue));
  ASSIGN_OR_RETURN(const auto lds, AllocatedSizes(rank, schema::kLds, &Shape::lds));
  ASSIGN_OR_RETURN(const auto scratch, AllocatedSizes(rank, schema::kScratch, &Shape::scratch));
  Figures figures(counters.size());
  std::vector<double> columns;
  for (const std::vector<uint32_t>& batch : LaunchBatches(rank)) {
    const CounterBlock block(rank, batch);
    columns.assign(counters.size() * batch.size(), kNullDouble);
    for (size_t c = 0; c < counters.size(); ++c) {
      const std::optional<uint32_t> id = rank.counters.Find(counters[c]);
      if (!id) continue;
      RETURN_IF_ERROR(block.Read(*id, std::span(columns).subspan(c * batch.size(), batch.size())));
    }
    for (size_t row = 0; row < batch.size(); ++row) {
      const size_t i = batch[row];
      const Launch& launch = rank.launches[i];
      const Shape& shape = rank.ShapeOf(launch);
      const std::array<int64_t, figure::kScalar> sizes = {launch.id,       rank.SiteOf(launch).gpu,
                                                          shape.grid,      lds[i],
                                                          queues[i],       shape.sgprs,
                                                          scratch[i],      shape.vgprs,
                                                          shape.workgroup, shape.accum_vgprs};
      std::ranges::transform(sizes, figures.values.begin(), NumberOf);
      for (size_t c = 0; c < counters.size(); ++c) {
        const double value = columns[c * batch.size() + row];
        figures.values[figure::kCounters + c] = whole_counters ? std::trunc(value) : value;
      }
      if (!visit(i, figures)) return false;
    }
  }
  return true;
}

}  // namespace purlin
