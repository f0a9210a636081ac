// Lasting steps in one figure over the runs of a series. Values are logarithms.
//
//   time   10 10 10 14 10 10 12 12 12 12     one bad run, and then a rise at the seventh
//
// Lone bad runs are first replaced by a neighbour. The series is then split into the levels that
// leave the smallest squared error, with a penalty for each level (optimal partitioning). The
// penalty comes from the series' own noise, so that a steady series is rarely split.
#pragma once

#include <span>
#include <vector>

#include "analysis/compare/noise.h"

namespace purlin {

// From the differences between neighbours, which a step or a bad run hardly disturbs.
Spread NoiseOfSeries(std::span<const double> values);

// Consecutive values that differ only by noise.
struct Level {
  size_t begin = 0;
  size_t end = 0;
  double mean = 0;

  size_t size() const { return end - begin; }
  std::span<const double> Of(std::span<const double> values) const {
    return values.subspan(begin, size());
  }
};

// The values to judge the next one by: those since the last fall of `min_step` or more, up to any
// such rise after it, which nobody has accepted. Steps between levels would otherwise count as
// noise.
Level NormalLevel(std::span<const double> values, double min_step);

struct Rise {
  size_t first = 0;  // the first value at the higher level
  double before = 0;
  double after = 0;  // as much of the rise as still stands
};

// The rises of at least `min_step` that two or more runs have shown and that have not gone away. A
// steady series gives one with probability `chance`. Smaller rises in a row count as one.
std::vector<Rise> LastingRises(std::span<const double> values, const Spread& noise, double chance,
                               double min_step);

}  // namespace purlin
