// Lasting steps in one figure over the runs of a series. Values are logarithms.
#pragma once

#include <span>
#include <vector>

#include "gateway/compare/noise.h"

namespace purlin {

// From the differences between neighbours, which a step or a bad run hardly disturbs.
Spread NoiseOfSeries(std::span<const double> values);

struct Rise {
  size_t first = 0;  // the first value at the higher level
  double before = 0;
  double after = 0;  // as much of the rise as still stands
};

// The rises of at least `least` that two or more runs have shown and that have not gone away. A
// steady series gives one with probability `chance`.
std::vector<Rise> LastingRises(std::span<const double> values, const Spread& noise, double chance,
                               double least);

}  // namespace purlin
