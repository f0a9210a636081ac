#include "worker/forecast/tally.h"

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
void UncoverCommunication(const RankWork& work, const Times& compute, Times& communication) {
  const double hidden = work.communication_us - communication.measured;
  if (hidden <= 0 || compute.forecast >= compute.measured) return;
  communication.forecast += std::max(0.0, hidden - compute.forecast);
  communication.low = communication.forecast;
  communication.high =
      std::max(communication.forecast,
               communication.high + hidden * (1 - compute.forecast / compute.measured));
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
  Times compute;
  for (const WorkGroup& group : work.groups) {
    const Projection projection = projector.Project(group, grounds);
    const Times times = TimesOf(group, projection);
    const bool small = projection.method == Method::kLaunch && group.kind == WorkKind::kOther;
    const WorkKind kind = small ? WorkKind::kSmall : group.kind;
    tally.kinds[static_cast<size_t>(kind)].Add(times);
    tally.methods[static_cast<size_t>(projection.method)].Add(times);
    tally.names[{group.name, kind, projection.method}].Add(times);
    if (kind != WorkKind::kCommunication && kind != WorkKind::kCopy) compute.Add(times);
  }
  UncoverCommunication(work, compute, tally.kinds[static_cast<size_t>(WorkKind::kCommunication)]);
  return tally;
}

void Tally::Add(const Tally& other, double weight) {
  for (size_t i = 0; i < kinds.size(); ++i) kinds[i].Add(other.kinds[i], weight);
  for (size_t i = 0; i < methods.size(); ++i) methods[i].Add(other.methods[i], weight);
  for (const auto& [key, times] : other.names) names[key].Add(times, weight);
}

}  // namespace purlin
