// Noise from run to run, and the tests that rest on it. Values are logarithms, so that noise is
// relative. docs/regressions.md gives the method.
#pragma once

#include <span>
#include <vector>

namespace purlin {

double LogOf(double nanoseconds);

// The standard deviation that the median absolute deviation implies.
double RobustDeviation(std::vector<double> values);

// What Student's t exceeds, either way, with probability `chance`.
double CriticalT(double degrees, double chance);

// One figure over separate runs.
struct Spread {
  double mean = 0;
  double variance = 0;
  double degrees = 0;  // of freedom, of the variance
  int runs = 0;
  std::vector<size_t> outliers;  // left out of the above
};

// Leaves out at most one run in five, and only those far beyond both the others' deviation and
// `min_deviation`.
Spread SpreadOf(std::span<const double> values, double min_deviation = 0);

// Moves each variance towards what the others suggest for a kernel with that many launches, as far
// as they are alike, and adds the degrees of freedom that this gains (Smyth's moderated t, 2004).
void PoolNoise(std::span<Spread> spreads, std::span<const double> launches);

// Half the width of the interval for the difference between a mean of `runs` new runs and
// `baseline`; an unchanged figure leaves it with probability `chance`.
double Margin(const Spread& baseline, int runs, double chance);

}  // namespace purlin
