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
  if (projection.by_name_alone) {
    times.unmodelled_us = group.busy_us;
    times.unmodelled_below_us = forecast - times.low_us;
    times.unmodelled_above_us = times.high_us - forecast;
  }
  return times;
}

// Faster kernels hide less of the communication, which now takes `communication_us`. The forecast
// lets it move under any kernel; at worst, each part stays under the kernels that hid it.
ForecastTimes UncoveredCommunication(const RankWork& work, const ForecastTimes& compute,
                                     double communication_us, double exposed) {
  const double hidden = communication_us - exposed;
  if (hidden <= 0 ||
      (compute.forecast_us >= compute.measured_us && communication_us <= work.communication_us))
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
        &ForecastTimes::high_us, &ForecastTimes::predicted_us, &ForecastTimes::checked_us,
        &ForecastTimes::unmodelled_us, &ForecastTimes::unmodelled_below_us,
        &ForecastTimes::unmodelled_above_us}) {
    this->*field += weight * other.*field;
  }
}

ForecastTimes TotalOfKinds(const TimesByKind& kinds) {
  ForecastTimes total;
  double below = 0;
  double above = 0;
  for (const ForecastTimes& kind : kinds) {
    total.Add(kind);
    below = std::hypot(below, kind.forecast_us - kind.low_us - kind.unmodelled_below_us);
    above = std::hypot(above, kind.high_us - kind.forecast_us - kind.unmodelled_above_us);
  }
  total.low_us = total.forecast_us - below - total.unmodelled_below_us;
  total.high_us = total.forecast_us + above + total.unmodelled_above_us;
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
  std::vector<std::pair<const WorkGroup*, ForecastMethod>> communication;
  for (const WorkGroup& group : work.groups) {
    const Projection projection = projector.Project(group, basis);
    factors.push_back(projection.transfer_factor.value_or(projection.factor));
    const ForecastTimes times = TimesOf(group, projection);
    add(group, projection.method, times, 1);
    if (group.kind == WorkKind::kCommunication) {
      const double whole_us = group.kernel_us * projection.factor;
      const double width = std::exp(projection.spread);
      parts.transfers.Add(
          {group.calls, group.kernel_us, whole_us, whole_us / width, whole_us * width});
      communication.emplace_back(&group, projection.method);
    } else if (group.kind != WorkKind::kCopy) {
      compute.Add(times);
    }
  }
  const double communication_kernels_us = parts.transfers.measured_us;
  if (communication_kernels_us == 0) return parts;
  const ForecastTimes uncovered = UncoveredCommunication(
      work, compute,
      work.changed_communication_us * (parts.transfers.forecast_us / communication_kernels_us),
      parts.Of(WorkKind::kCommunication).forecast_us);
  for (const auto& [group, method] : communication) {
    add(*group, method, uncovered, group->kernel_us / communication_kernels_us);
  }
  return parts;
}

void TimeBreakdown::Add(const TimeBreakdown& other, double weight) {
  for (size_t i = 0; i < by_kind.size(); ++i) by_kind[i].Add(other.by_kind[i], weight);
  for (size_t i = 0; i < by_method.size(); ++i) by_method[i].Add(other.by_method[i], weight);
  for (const auto& [key, times] : other.by_name) by_name[key].Add(times, weight);
  transfers.Add(other.transfers, weight);
}

double TimeBreakdown::ScaledMicroseconds() const {
  using enum ForecastMethod;
  double scaled = 0;
  for (const ForecastMethod method :
       {kCounters, kShapes, kMatrixRate, kBandwidth, kLaunch, kLinks}) {
    scaled += Of(method).measured_us;
  }
  return scaled;
}

}  // namespace purlin
