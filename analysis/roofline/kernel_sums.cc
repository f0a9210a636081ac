#include "analysis/roofline/kernel_sums.h"

#include <cmath>

namespace purlin {

void KernelSums::Sums::Add(const LaunchGroup& group, const LaunchWork& work) {
  const auto launches = static_cast<double>(group.count);
  count += group.count;
  time += group.time;
  weighted_ns += group.time * group.weight;
  operations += launches * work.TotalOperations();
  for (int level = 0; level < kMemoryLevels; ++level) bytes[level] += launches * work.bytes[level];
}

void KernelSums::Sums::Merge(const Sums& other) {
  count += other.count;
  estimated += other.estimated;
  time += other.time;
  weighted_ns += other.weighted_ns;
  operations += other.operations;
  for (int level = 0; level < kMemoryLevels; ++level) bytes[level] += other.bytes[level];
  means.Merge(other.means);
}

void KernelSums::Add(const LaunchGroup& group, const LaunchWork& work, Figures& figures,
                     const CounterRecipe& recipe, const GpuModel& model, GpuTotals& gpu) {
  const Roofline roofline = RooflineOf(work, model);
  figures.SetWork(work, roofline.mix.peak, recipe);
  if (!std::isnan(group.time)) {
    timed_.Add(group, work);
    timed_.means.Add(figures, group.time);
  }
  if (!(group.time > 0)) {
    instant_.Add(group, work);
    instant_.means.Add(figures, static_cast<double>(group.count));
    return;
  }
  if (roofline.curved.limiter == kNoLimiter) return;
  const double mean_ns = group.time / static_cast<double>(group.count);
  const double percent = roofline.curved.PercentReached(work, mean_ns);
  const double time = group.time * group.weight;
  percent_.Add(percent, group.time);
  gpu.curved_percent.Add(percent, time);
  gpu.linear_percent.Add(roofline.linear.PercentReached(work, mean_ns), time);
}

void KernelSums::NameRank(const std::string& rank) {
  if (percent_.ns > 0) lowest_ = highest_ = {rank, percent_.Mean()};
}

void KernelSums::Merge(const KernelSums& other) {
  launches += other.launches;
  timed_.Merge(other.timed_);
  instant_.Merge(other.instant_);
  if (lowest_.rank.empty() || other.lowest_.percent < lowest_.percent) lowest_ = other.lowest_;
  if (highest_.rank.empty() || other.highest_.percent > highest_.percent) highest_ = other.highest_;
  for (const auto& [key, part] : other.shapes) {
    Shape& shape = shapes[key];
    if (shape.has_whole_launch || part.has_whole_launch) {
      shape = {.has_whole_launch = true};
      continue;
    }
    shape.timed = {shape.timed.count + part.timed.count, shape.timed.time + part.timed.time,
                   part.timed.weight};
    shape.untimed += part.untimed;
    shape.means.Merge(part.means);
  }
}

void KernelSums::EstimateShapes(const RooflinePlan& plan, const GpuModel& model, GpuTotals& gpu) {
  const int64_t timed_before = timed_.count;
  const int64_t instant_before = instant_.count;
  for (const auto& [key, shape] : shapes) {
    if (shape.has_whole_launch) continue;
    const CounterRecipe& recipe = plan.recipes[key[0]];
    Figures means = shape.means.Get();
    const std::optional<LaunchWork> work = recipe.WorkOf(means.counters());
    if (!work) continue;
    if (shape.timed.count > 0) Add(shape.timed, *work, means, recipe, model, gpu);
    if (shape.untimed > 0) Add({.count = shape.untimed}, *work, means, recipe, model, gpu);
  }
  timed_.estimated = timed_.count - timed_before;
  instant_.estimated = instant_.count - instant_before;
}

KernelRoofline KernelSums::Finish(const GpuModel& model) const {
  const Sums& sums = timed_.time > 0 ? timed_ : instant_;
  const auto count = static_cast<double>(sums.count);
  KernelRoofline kernel = {.launches = launches,
                           .count = sums.count,
                           .estimated = sums.estimated,
                           .total_ns = sums.weighted_ns,
                           .mean_ns = sums.time / count,
                           .operations = sums.operations / count,
                           .means = sums.means.Get(),
                           .lowest = lowest_,
                           .highest = highest_};
  for (int level = 0; level < kMemoryLevels; ++level)
    kernel.bytes[level] = sums.bytes[level] / count;
  // The alphas are those of the mean mix, but the peak is the mean of the launches' own peaks.
  const LaunchWork mean_work = kernel.means.Work();
  const ComputeMix mean_mix = MixOf(mean_work, model);
  ComputeMix mix = mean_mix;
  mix.peak = kernel.means.values[figure::kComputePeak];
  kernel.roofline = RooflineOf(kernel.operations, kernel.bytes, mix, model);
  kernel.percent = kernel.PercentOf(kernel.roofline.curved);

  const GpuModel corrected = model.Corrected();
  ComputeMix corrected_mix = MixOf(mean_work, corrected);
  if (mean_mix.peak > 0) corrected_mix.peak = mix.peak * (corrected_mix.peak / mean_mix.peak);
  kernel.corrected = RooflineOf(kernel.operations, kernel.bytes, corrected_mix, corrected);
  kernel.standing = StandingOf(kernel.corrected, kernel.operations, kernel.mean_ns);
  return kernel;
}

}  // namespace purlin
