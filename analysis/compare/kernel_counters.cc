#include "analysis/compare/kernel_counters.h"

#include <algorithm>
#include <cmath>

namespace purlin {

KernelCounters::KernelCounters(const pb::SourceSummary::Job& job)
    : names_(job.summary().counter_names().begin(), job.summary().counter_names().end()),
      gpu_(job.summary().ranks().empty() ? pb::Gpu::default_instance()
                                         : job.summary().ranks(0).gpu()) {
  // Counters are summed over ranks, so they can be set against the peaks of only one model.
  const auto differs = [&](const pb::RankRow& rank) {
    return rank.gpu().product() != gpu_.product() ||
           rank.gpu().compute_units() != gpu_.compute_units();
  };
  if (names_.empty() || std::ranges::any_of(job.summary().ranks(), differs)) return;
  const auto chosen =
      ChooseRooflineGpu(job.arch(), {gpu_.gfx(), gpu_.product(), gpu_.compute_units(), names_});
  if (!chosen.ok()) return;
  model_ = chosen->model.Corrected();
  if (auto recipe = CounterRecipe::For(names_, model_); recipe.ok()) recipe_ = *std::move(recipe);
}

double KernelCounters::Mean(const pb::KernelSummary& kernel, std::string_view counter) const {
  const auto found = std::ranges::lower_bound(names_, counter);
  if (found == names_.end() || *found != counter) return kNullDouble;
  const int column = static_cast<int>(found - names_.begin());
  double sum = 0;
  double launches = 0;
  for (const pb::ShapeSummary& shape : kernel.shapes()) {
    if (column >= shape.counter_launches_size() || shape.counter_launches(column) == 0) continue;
    const auto count = static_cast<double>(shape.count());
    sum += shape.counter_sums(column) / static_cast<double>(shape.counter_launches(column)) * count;
    launches += count;
  }
  return launches > 0 ? sum / launches : kNullDouble;
}

std::optional<KernelRoof> KernelCounters::Roof(const pb::KernelSummary& kernel) const {
  if (!recipe_) return std::nullopt;
  KernelRoof roof;
  double launches = 0;
  int64_t longest = 0;
  for (const pb::ShapeSummary& shape : kernel.shapes()) {
    if (shape.counter_sums_size() != std::ssize(names_) ||
        shape.counter_launches_size() != std::ssize(names_) || shape.total_ns() <= 0)
      continue;
    const std::optional<LaunchWork> work =
        recipe_->MeanWork({shape.counter_sums().data(), names_.size()},
                          {shape.counter_launches().data(), names_.size()});
    if (!work || work->passes_disagree) continue;
    const auto count = static_cast<double>(shape.count());
    const auto time = static_cast<double>(shape.total_ns());
    const RoofStanding standing =
        StandingOf(RooflineOf(*work, model_), work->TotalOperations(), time / count);
    if (std::isnan(standing.percent)) continue;
    roof.impossible |= standing.IsImpossible();
    launches += count;
    roof.time += time;
    roof.best_time += time * std::min(1.0, standing.percent / 100);
    if (shape.total_ns() > longest) {
      longest = shape.total_ns();
      roof.limiter = standing.roof.limiter;
    }
    const PerClass times = work->ComputeTimes(model_);
    for (int kind = 0; kind < kOperationClasses; ++kind) {
      roof.work.operations[kind] += count * work->operations[kind];
      (IsMatrixClass(kind) ? roof.matrix_time : roof.vector_time) += count * times[kind];
    }
    for (int level = 0; level < kMemoryLevels; ++level) {
      roof.work.bytes[level] += count * work->bytes[level];
      roof.memory_times[level] += count * work->bytes[level] / model_.bandwidth[level];
    }
  }
  if (launches == 0) return std::nullopt;
  if (roof.impossible) roof.limiter = kNoLimiter;
  for (double& operations : roof.work.operations) operations /= launches;
  for (double& bytes : roof.work.bytes) bytes /= launches;
  return roof;
}

}  // namespace purlin
