#include "analysis/forecast/tally.h"

#include <algorithm>
#include <cmath>

namespace purlin {
namespace {

Times TimesOf(const WorkGroup& group, const Projection& projection) {
  const double forecast = group.busy_us * projection.factor;
  const double width = std::exp(projection.spread);
  Times times{group.calls, group.busy_us, forecast, forecast / width, forecast * width};
  if (!std::isnan(projection.own_prediction)) {
    times.own_predicted = group.busy_us * projection.own_prediction;
    times.own_measured = group.busy_us;
  }
  return times;
}

// Communication takes as long as before, so faster kernels hide less of it. The forecast lets it
// move under any kernel; at worst, each part stays under the kernels that hid it.
Times UncoveredCommunication(const RankWork& work, const Times& compute, double exposed) {
  const double hidden = work.communication_us - exposed;
  if (hidden <= 0 || compute.forecast >= compute.measured) return {};
  const double uncovered = std::max(0.0, hidden - compute.forecast);
  return {.forecast = uncovered,
          .low = uncovered,
          .high = std::max(uncovered, hidden * (1 - compute.forecast / compute.measured))};
}

}  // namespace

void Times::Add(const Times& other, double weight) {
  calls += other.calls;
  for (const auto field : {&Times::measured, &Times::forecast, &Times::low, &Times::high,
                           &Times::own_predicted, &Times::own_measured}) {
    this->*field += weight * other.*field;
  }
}

Times TotalOf(const TimesByKind& kinds) {
  Times total;
  double below = 0;
  double above = 0;
  for (const Times& kind : kinds) {
    total.Add(kind);
    below = std::hypot(below, kind.forecast - kind.low);
    above = std::hypot(above, kind.high - kind.forecast);
  }
  total.low = total.forecast - below;
  total.high = total.forecast + above;
  return total;
}

Tally Tally::Of(const RankWork& work, const Projector& projector, Grounds& grounds) {
  Tally tally;
  const auto add = [&](const WorkGroup& group, Method method, const Times& times, double share) {
    const bool small = method == Method::kLaunch && group.kind == WorkKind::kOther;
    const WorkKind kind = small ? WorkKind::kSmall : group.kind;
    tally.kinds[static_cast<size_t>(kind)].Add(times, share);
    tally.methods[static_cast<size_t>(method)].Add(times, share);
    tally.names[{group.name, kind, method}].Add(times, share);
  };
  Times compute;
  double communication_kernels_us = 0;
  for (const WorkGroup& group : work.groups) {
    const Projection projection = projector.Project(group, grounds);
    const Times times = TimesOf(group, projection);
    add(group, projection.method, times, 1);
    if (group.kind == WorkKind::kCommunication) {
      communication_kernels_us += group.kernel_us;
    } else if (group.kind != WorkKind::kCopy) {
      compute.Add(times);
    }
  }
  const Times uncovered = UncoveredCommunication(
      work, compute, tally.kinds[static_cast<size_t>(WorkKind::kCommunication)].measured);
  for (const WorkGroup& group : work.groups) {
    if (group.kind != WorkKind::kCommunication || group.kernel_us == 0) continue;
    add(group, Method::kUnchanged, uncovered, group.kernel_us / communication_kernels_us);
  }
  return tally;
}

void Tally::Add(const Tally& other, double weight) {
  for (size_t i = 0; i < kinds.size(); ++i) kinds[i].Add(other.kinds[i], weight);
  for (size_t i = 0; i < methods.size(); ++i) methods[i].Add(other.methods[i], weight);
  for (const auto& [key, times] : other.names) names[key].Add(times, weight);
}

}  // namespace purlin
