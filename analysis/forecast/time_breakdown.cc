#include "analysis/forecast/time_breakdown.h"

#include <algorithm>
#include <cmath>

namespace purlin {
namespace {

ForecastTimes TimesOf(const WorkGroup& group, const Projection& projection) {
  const double forecast = group.changed_busy_us * projection.factor;
  const double width = std::exp(projection.spread);
  ForecastTimes times{group.calls, group.busy_us, forecast, forecast / width, forecast * width};
  if (!std::isnan(projection.predicted_share)) {
    times.predicted_us = group.busy_us * projection.predicted_share;
    times.checked_us = group.busy_us;
  }
  return times;
}

// Communication takes as long as before, so faster kernels hide less of it. The forecast lets it
// move under any kernel; at worst, each part stays under the kernels that hid it.
ForecastTimes UncoveredCommunication(const RankWork& work, const ForecastTimes& compute,
                                     double exposed) {
  const double hidden = work.changed_communication_us - exposed;
  if (hidden <= 0 || (compute.forecast_us >= compute.measured_us &&
                      work.changed_communication_us <= work.communication_us))
    return {};
  const double uncovered = std::max(0.0, hidden - compute.forecast_us);
  return {.forecast_us = uncovered,
          .low_us = uncovered,
          .high_us = std::max(uncovered, hidden * (1 - compute.forecast_us / compute.measured_us))};
}

}  // namespace

void ForecastTimes::Add(const ForecastTimes& other, double weight) {
  calls += other.calls;
  for (const auto field :
       {&ForecastTimes::measured_us, &ForecastTimes::forecast_us, &ForecastTimes::low_us,
        &ForecastTimes::high_us, &ForecastTimes::predicted_us, &ForecastTimes::checked_us}) {
    this->*field += weight * other.*field;
  }
}

ForecastTimes TotalOfKinds(const TimesByKind& kinds) {
  ForecastTimes total;
  double below = 0;
  double above = 0;
  for (const ForecastTimes& kind : kinds) {
    total.Add(kind);
    below = std::hypot(below, kind.forecast_us - kind.low_us);
    above = std::hypot(above, kind.high_us - kind.forecast_us);
  }
  total.low_us = total.forecast_us - below;
  total.high_us = total.forecast_us + above;
  return total;
}

TimeBreakdown ProjectRankWork(const RankWork& work, const Projector& projector,
                              ForecastBasis& basis, std::vector<double>& factors) {
  TimeBreakdown parts;
  const auto add = [&](const WorkGroup& group, ForecastMethod method, const ForecastTimes& times,
                       double share) {
    const bool small = method == ForecastMethod::kLaunch && group.kind == WorkKind::kOther;
    const WorkKind kind = small ? WorkKind::kSmall : group.kind;
    parts.by_kind[static_cast<size_t>(kind)].Add(times, share);
    parts.by_method[static_cast<size_t>(method)].Add(times, share);
    parts.by_name[{group.name, kind, method}].Add(times, share);
  };
  ForecastTimes compute;
  double communication_kernels_us = 0;
  for (const WorkGroup& group : work.groups) {
    const Projection projection = projector.Project(group, basis);
    factors.push_back(projection.factor);
    const ForecastTimes times = TimesOf(group, projection);
    add(group, projection.method, times, 1);
    if (group.kind == WorkKind::kCommunication) {
      communication_kernels_us += group.kernel_us;
    } else if (group.kind != WorkKind::kCopy) {
      compute.Add(times);
    }
  }
  const ForecastTimes uncovered =
      UncoveredCommunication(work, compute, parts.Of(WorkKind::kCommunication).forecast_us);
  for (const WorkGroup& group : work.groups) {
    if (group.kind != WorkKind::kCommunication || group.kernel_us == 0) continue;
    add(group, ForecastMethod::kUnchanged, uncovered, group.kernel_us / communication_kernels_us);
  }
  return parts;
}

void TimeBreakdown::Add(const TimeBreakdown& other, double weight) {
  for (size_t i = 0; i < by_kind.size(); ++i) by_kind[i].Add(other.by_kind[i], weight);
  for (size_t i = 0; i < by_method.size(); ++i) by_method[i].Add(other.by_method[i], weight);
  for (const auto& [key, times] : other.by_name) by_name[key].Add(times, weight);
}

double TimeBreakdown::ScaledMicroseconds() const {
  using enum ForecastMethod;
  double scaled = 0;
  for (const ForecastMethod method : {kCounters, kShapes, kMatrixRate, kBandwidth, kLaunch}) {
    scaled += Of(method).measured_us;
  }
  return scaled;
}

}  // namespace purlin
