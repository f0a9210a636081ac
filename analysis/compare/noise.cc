#include "analysis/compare/noise.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>
#include <cmath>
#include <map>
#include <numeric>

#include "base/numbers.h"
#include "base/statistics.h"

namespace purlin {
namespace {

// Timers tick, so no figure is taken to repeat better than 0.1%. The value is judgement.
constexpr double kMinVariance = 0.001 * 0.001;
// Normal noise goes this far about once in two million runs, so only a spoilt run is left out.
constexpr double kOutlierDeviations = 5;
// Ends the search in DegreesForVariation. Beyond it, Student's t is close to the normal.
constexpr double kMaxPooledDegrees = 100;
// Fewer kernels than these give no usable common variance, or slope over their launches. The values
// are judgement.
constexpr size_t kMinToPool = 3;
constexpr size_t kMinForTrend = 10;

using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

double Digamma(double x) { return boost::math::digamma(x, InDoubles()); }
double Trigamma(double x) { return boost::math::trigamma(x, InDoubles()); }

double Mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

Spread PlainSpread(std::span<const double> values) {
  Spread spread = {.mean = Mean(values),
                   .degrees = static_cast<double>(values.size()) - 1,
                   .runs = static_cast<int>(values.size())};
  for (const double value : values)
    spread.variance += (value - spread.mean) * (value - spread.mean);
  spread.variance /= std::max(1.0, spread.degrees);
  return spread;
}

// The degrees of freedom of variances whose logarithms vary this much.
double DegreesForVariation(double variation) {
  double low = 0.1;
  double high = kMaxPooledDegrees;
  for (int i = 0; i < 30; ++i) {
    const double middle = std::midpoint(low, high);
    (Trigamma(middle / 2) > variation ? low : high) = middle;
  }
  return low;
}

// The slope of log variance over log launches. More launches can only lower the variance, and at
// best as independent draws do, so it lies between -1 and 0.
double Trend(std::span<const double> xs, std::span<const double> ys) {
  if (xs.size() < kMinForTrend) return 0;
  const double x_mean = Mean(xs);
  const double y_mean = Mean(ys);
  double products = 0;
  double squares = 1;
  for (size_t i = 0; i < xs.size(); ++i) {
    products += (xs[i] - x_mean) * (ys[i] - y_mean);
    squares += (xs[i] - x_mean) * (xs[i] - x_mean);
  }
  return std::clamp(products / squares, -1.0, 0.0);
}

}  // namespace

double LogOf(double nanoseconds) { return std::log(std::max(nanoseconds, 1.0)); }

double PercentOfLog(double log_ratio) { return 100 * std::expm1(log_ratio); }

double RobustDeviation(std::vector<double> values) {
  const double median = Median(values);
  for (double& value : values) value = std::abs(value - median);
  return 1.4826 * Median(std::move(values));
}

double CriticalT(double degrees, double chance) {
  // Thousands of kernels ask for the same few values.
  thread_local std::map<std::pair<double, double>, double> known;
  if (known.size() > 4096) known.clear();
  const auto [entry, is_new] = known.try_emplace({std::max(1.0, std::floor(degrees)), chance});
  if (is_new) {
    const boost::math::students_t_distribution<double, InDoubles> t(entry->first.first);
    entry->second = boost::math::quantile(boost::math::complement(t, chance / 2));
  }
  return entry->second;
}

Spread SpreadOf(std::span<const double> values, double min_deviation) {
  if (values.empty()) return {};
  const double median = Median<double>({values.begin(), values.end()});
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return std::abs(values[i] - median); });
  std::vector<double> sorted(values.size());
  std::ranges::transform(order, sorted.begin(), [&](size_t i) { return values[i]; });

  size_t kept = values.size() - values.size() / 5;
  for (; kept < sorted.size(); ++kept) {
    const Spread rest = PlainSpread(std::span(sorted).first(kept));
    const double deviation =
        std::max({std::sqrt(rest.variance), min_deviation, std::sqrt(kMinVariance)});
    if (std::abs(sorted[kept] - rest.mean) > kOutlierDeviations * deviation) break;
  }
  Spread spread = PlainSpread(std::span(sorted).first(kept));
  spread.outliers.assign(order.begin() + static_cast<ptrdiff_t>(kept), order.end());
  return spread;
}

void PoolNoise(std::span<Spread> spreads, std::span<const double> launches) {
  std::vector<double> xs;
  std::vector<double> ys;  // unbiased logarithms of the variances
  double by_chance = 0;
  double degrees = 0;
  for (size_t i = 0; i < spreads.size(); ++i) {
    Spread& spread = spreads[i];
    spread.variance = std::max(spread.variance, kMinVariance);
    if (spread.degrees < 1) continue;
    const double half = spread.degrees / 2;
    xs.push_back(std::log(launches[i]));
    ys.push_back(std::log(spread.variance) - Digamma(half) + std::log(half));
    by_chance += Trigamma(half);
    degrees += spread.degrees;
  }
  if (xs.size() < kMinToPool) return;
  const auto count = static_cast<double>(xs.size());
  const double slope = Trend(xs, ys);
  for (size_t i = 0; i < xs.size(); ++i) ys[i] -= slope * xs[i];
  const Spread logs = PlainSpread(ys);
  // The common variance is itself an estimate, good for a part of the others' degrees.
  const double gained = std::min(DegreesForVariation(logs.variance - by_chance / count),
                                 degrees * (count - 1) / count / 2);
  const double common = std::exp(logs.mean + Digamma(gained / 2) - std::log(gained / 2));
  for (size_t i = 0; i < spreads.size(); ++i) {
    Spread& spread = spreads[i];
    const double own = std::max(0.0, spread.degrees);
    const double expected = common * std::pow(launches[i], slope);
    spread.variance =
        std::max(kMinVariance, (gained * expected + own * spread.variance) / (gained + own));
    spread.degrees = gained + own;
  }
}

double Margin(const Spread& baseline, int runs, double chance) {
  return CriticalT(baseline.degrees, chance) *
         std::sqrt(std::max(baseline.variance, kMinVariance) * (1.0 / baseline.runs + 1.0 / runs));
}

}  // namespace purlin
