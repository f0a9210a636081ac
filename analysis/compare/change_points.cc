#include "analysis/compare/change_points.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "base/statistics.h"

namespace purlin {
namespace {

// One run alone may have been disturbed, so a level needs two.
constexpr size_t kShortestLevel = 2;
// A level that is shorter than this and lower than both its neighbours was luck. The value is
// judgement.
constexpr size_t kShortestDip = 4;
// The chance that a steady baseline is split, and so loses runs. The value is judgement.
constexpr double kFalseSplit = 0.002;
// A difference beyond this is a step or a bad run. Normal noise reaches it once in 16,000 times.
constexpr double kJumpDeviations = 4;
// Differences of neighbours overlap, so each is worth less than a degree of freedom: two thirds
// in a long series of normal noise. This is a little less, to be safe.
constexpr double kDegreesPerDifference = 0.6;

// A value far from both its neighbours, the same way, becomes the nearer of them.
std::vector<double> WithoutLoneRuns(std::span<const double> values, double deviation) {
  std::vector<double> clean(values.begin(), values.end());
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t last = values.size() - 1;
    const auto [low, high] =
        std::minmax(values[i == 0 ? 2 : i - 1], values[i == last ? last - 2 : i + 1]);
    const double nearer = i == 0      ? values[1]
                          : i == last ? values[last - 1]
                                      : std::clamp(values[i], low, high);
    if (std::abs(values[i] - nearer) > (kJumpDeviations - 1) * deviation) clean[i] = nearer;
  }
  return clean;
}

// The starts of the levels that minimise the squared error plus `penalty` for each level.
std::vector<size_t> Partition(std::span<const double> values, double penalty) {
  std::vector<double> sums(values.size() + 1);
  for (size_t i = 0; i < values.size(); ++i) sums[i + 1] = sums[i] + (values[i] - values[0]);
  std::vector<double> cost(values.size() + 1, std::numeric_limits<double>::infinity());
  std::vector<size_t> start(values.size() + 1);
  cost[0] = 0;
  for (size_t end = kShortestLevel; end <= values.size(); ++end) {
    for (size_t begin = 0; begin + kShortestLevel <= end; ++begin) {
      // The sum of squares is the same for every partition, and is left out.
      const double sum = sums[end] - sums[begin];
      const double total = cost[begin] + penalty - sum * sum / static_cast<double>(end - begin);
      if (total >= cost[end]) continue;
      cost[end] = total;
      start[end] = begin;
    }
  }
  std::vector<size_t> starts;
  for (size_t end = values.size(); end > 0; end = start[end])
    starts.insert(starts.begin(), start[end]);
  return starts;
}

std::vector<Level> LevelsOf(std::span<const double> clean, const Spread& noise, double chance) {
  const double critical = CriticalT(noise.degrees, chance / std::bit_ceil(clean.size()));
  std::vector<size_t> starts = Partition(clean, critical * critical * noise.variance);
  starts.push_back(clean.size());
  std::vector<Level> levels;
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    Level& level = levels.emplace_back(Level{starts[i], starts[i + 1]});
    level.mean = SpreadOf(level.Of(clean), std::sqrt(noise.variance)).mean;
  }
  return levels;
}

}  // namespace

Spread NoiseOfSeries(std::span<const double> values) {
  std::vector<double> sizes;
  for (size_t i = 1; i < values.size(); ++i) sizes.push_back(std::abs(values[i] - values[i - 1]));
  const double usual = 1.4826 * Median(sizes);
  Spread noise = {.runs = static_cast<int>(values.size())};
  double kept = 0;
  for (const double size : sizes) {
    if (size > kJumpDeviations * usual) continue;
    noise.variance += size * size / 2;
    ++kept;
  }
  noise.variance /= std::max(1.0, kept);
  noise.degrees = kDegreesPerDifference * kept;
  return noise;
}

std::vector<Rise> LastingRises(std::span<const double> values, const Spread& noise, double chance,
                               double min_step) {
  if (values.size() < 2 * kShortestLevel) return {};
  const double deviation = std::sqrt(noise.variance);
  const std::vector<double> clean = WithoutLoneRuns(values, deviation);
  if (const auto [low, high] = std::ranges::minmax(clean); high - low < min_step) return {};
  const std::vector<Level> levels = LevelsOf(clean, noise, chance);
  const auto creeps = [&](size_t i) {
    const double step = levels[i].mean - levels[i - 1].mean;
    return step > 0 && step < min_step;
  };

  // From the end, so that `floor` is the lowest level since. A last run that is plainly back down
  // counts: an alert should not outlast its cause.
  const double latest = levels.back().mean;
  double floor = values.back() < latest - kJumpDeviations * deviation ? values.back() : latest;
  std::vector<Rise> rises;
  for (size_t i = levels.size() - 1; i > 0; --i) {
    const double top = levels[i].mean;
    floor = std::min(floor, top);
    while (i > 1 && creeps(i) && creeps(i - 1)) --i;
    // The end of a dip is no regression.
    const bool dip =
        i > 1 && levels[i - 2].mean > levels[i - 1].mean && levels[i - 1].size() < kShortestDip;
    const double before = levels[dip ? i - 2 : i - 1].mean;
    const double left = floor - before;
    if (left >= min_step && left >= (top - levels[i - 1].mean) / 2)
      rises.insert(rises.begin(), {levels[i].begin, before, floor});
  }
  return rises;
}

Level NormalLevel(std::span<const double> values, double min_step) {
  constexpr size_t kMinForNoise = 3;
  const Level all = {0, values.size()};
  if (values.size() < 2 * kShortestLevel) return all;
  Spread noise = NoiseOfSeries(values);
  const double one = 1;
  PoolNoise({&noise, 1}, {&one, 1});
  const std::vector<Level> levels =
      LevelsOf(WithoutLoneRuns(values, std::sqrt(noise.variance)), noise, kFalseSplit);
  // A series that keeps going up and down, as between fast and slow nodes, has that as its noise.
  int turns = 0;
  double last_step = 0;
  for (size_t i = 1; i < levels.size(); ++i) {
    const double step = levels[i].mean - levels[i - 1].mean;
    if (std::abs(step) >= min_step && std::exchange(last_step, step) * step < 0) ++turns;
  }
  if (turns > 1) return all;

  std::optional<Level> normal;
  for (const Level& level : levels) {
    const bool is_edge = level.begin == 0 || level.end == values.size();
    const double step = normal ? level.mean - normal->mean : -min_step;
    if (step <= -min_step) {
      if (level.size() >= (is_edge ? kMinForNoise : kShortestDip)) normal = level;
    } else if (normal && step < min_step) {
      if (normal->end == level.begin) {
        normal->end = level.end;
      } else if (level.size() >= normal->size()) {
        normal = level;
      }
    }
  }
  return normal.value_or(all);
}

}  // namespace purlin
