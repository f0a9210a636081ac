#include "gpu/roofline.h"

#include <algorithm>
#include <numeric>

#include "gpu/roof.h"

namespace purlin {
namespace {

// Alpha is the share of the shorter of the two times that hides behind the longer.
double CurvedRoof(double linear, double compute_peak, double alpha) {
  if (linear <= 0 || compute_peak <= 0) return kNullDouble;
  const double computing = 1 / compute_peak;
  const double moving = 1 / linear;
  return 1 / (computing + moving - alpha * std::min(computing, moving));
}

// The roofs are rates of operations, so the load on each is one operation.
Roof Lowest(const PerLevel& roofs, double compute_peak) {
  if (compute_peak <= 0) return {};
  std::array<ResourceLoad, kComputeLimiter + 1> loads;
  for (int level = 0; level < kMemoryLevels; ++level) loads[level] = {1, roofs[level]};
  loads[kComputeLimiter] = {1, compute_peak};
  const std::optional<size_t> limiter = FindBindingRoof(loads).limiter;
  return limiter ? Roof{loads[*limiter].ceiling, static_cast<int>(*limiter)} : Roof{};
}

}  // namespace

double LaunchWork::TotalOperations() const {
  return std::accumulate(operations.begin(), operations.end(), scalar);
}

PerClass LaunchWork::ComputeTimes(const GpuModel& model) const {
  PerClass times{};
  for (int kind = 0; kind < kOperationClasses; ++kind) {
    if (model.peak[kind] > 0) times[kind] = operations[kind] / model.peak[kind];
  }
  return times;
}

std::string_view LimiterName(int limiter) {
  constexpr std::array<std::string_view, kNoLimiter + 1> kNames = {
      "HBM_BW", "L2_BW", "vL1d_BW", "LDS_BW", "KERNEL_COMPUTE", "Unknown"};
  return kNames.at(limiter);
}

double Roof::PercentReached(double operations, double nanoseconds) const {
  return nanoseconds > 0 ? 100 * (operations / nanoseconds) / rate : kNullDouble;
}

ComputeMix MixOf(const LaunchWork& work, const GpuModel& model) {
  const PerClass times = work.ComputeTimes(model);
  const double time = std::accumulate(times.begin(), times.end(), 0.0);
  if (time <= 0) return {};
  const auto mean = [&](const PerClass& alphas) {
    return std::inner_product(times.begin(), times.end(), alphas.begin(), 0.0) / time;
  };
  return {std::accumulate(work.operations.begin(), work.operations.end(), 0.0) / time,
          mean(model.hbm_alpha), mean(model.lds_alpha)};
}

Roofline RooflineOf(const LaunchWork& work, const GpuModel& model) {
  return RooflineOf(work.TotalOperations(), work.bytes, MixOf(work, model), model);
}

Roofline RooflineOf(double operations, const PerLevel& bytes, const ComputeMix& mix,
                    const GpuModel& model) {
  Roofline roofline = {.mix = mix};
  for (int level = 0; level < kMemoryLevels; ++level) {
    if (bytes[level] > 0) roofline.intensity[level] = operations / bytes[level];
    roofline.linear_roofs[level] = roofline.intensity[level] * model.bandwidth[level];
  }
  roofline.curved_roofs = roofline.linear_roofs;
  roofline.curved_roofs[kHbm] = CurvedRoof(roofline.linear_roofs[kHbm], mix.peak, mix.hbm_alpha);
  roofline.curved_roofs[kLds] = CurvedRoof(roofline.linear_roofs[kLds], mix.peak, mix.lds_alpha);
  roofline.linear = Lowest(roofline.linear_roofs, mix.peak);
  roofline.curved = Lowest(roofline.curved_roofs, mix.peak);
  // A curved roof lies below the compute peak at any intensity, so it always undercuts it.
  if (roofline.linear.limiter == kComputeLimiter) roofline.curved.limiter = kComputeLimiter;
  return roofline;
}

RoofStanding StandingOf(const Roofline& roofline, double operations, double nanoseconds) {
  const bool is_linear = roofline.curved.PercentReached(operations, nanoseconds) > kAtRoofPercent &&
                         roofline.linear.rate > roofline.curved.rate;
  const Roof& roof = is_linear ? roofline.linear : roofline.curved;
  return {roof, roof.PercentReached(operations, nanoseconds), is_linear};
}

}  // namespace purlin
