// Measured and forecast GPU busy time, added up by kind of kernel, by method and by name.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/forecast/projector.h"
#include "analysis/forecast/work.h"

namespace purlin {

struct ForecastTimes {
  void Add(const ForecastTimes& other, double weight = 1);
  double ChangePercent() const { return 100 * (forecast_us / measured_us - 1); }
  // NaN if none of the time could be checked.
  double ModelErrorPercent() const { return 100 * (predicted_us / checked_us - 1); }

  int64_t calls = 0;
  double measured_us = 0;
  double forecast_us = 0;
  double low_us = 0;
  double high_us = 0;
  // Work with shapes or counters can also be predicted on the GPU that it ran on, which checks the
  // method. These are that prediction, and the measured time of the same work.
  double predicted_us = 0;
  double checked_us = 0;
  // Of the work that is known by its name alone: the measured time, and its part of the range.
  double unmodelled_us = 0;
  double unmodelled_below_us = 0;
  double unmodelled_above_us = 0;
};

using TimesByKind = std::array<ForecastTimes, kWorkKinds>;

// The errors within a kind of kernel go together, so their ranges add. Those of different kinds are
// independent, so their ranges add in quadrature. Work without a model is scaled by the same few
// ratios whatever its kind, so its range adds to all that.
ForecastTimes TotalOfKinds(const TimesByKind& kinds);

// Each of the three breakdowns covers the whole time.
struct TimeBreakdown {
  using Key = std::tuple<std::string, WorkKind, ForecastMethod>;  // of an operator or kernel

  void Add(const TimeBreakdown& other, double weight);
  const ForecastTimes& Of(WorkKind kind) const { return by_kind[static_cast<size_t>(kind)]; }
  const ForecastTimes& Of(ForecastMethod how) const { return by_method[static_cast<size_t>(how)]; }
  // The measured time that is neither modelled nor unchanged.
  double ScaledMicroseconds() const;

  TimesByKind by_kind;
  std::array<ForecastTimes, kForecastMethods> by_method;
  std::map<Key, ForecastTimes> by_name;
  // The communication kernels at their whole length, also where other kernels hide them.
  ForecastTimes transfers;
};

// `basis` gets the peaks and assumptions that were used, and `factors` that of each group as a
// replay takes it.
TimeBreakdown ProjectRankWork(const RankWork& work, const Projector& projector,
                              ForecastBasis& basis, std::vector<double>& factors);

}  // namespace purlin
