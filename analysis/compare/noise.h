// Noise from run to run, and the tests that rest on it.
//
//   const Spread baseline = SpreadOf(logs_of_eight_runs);
//   const bool changed = std::abs(LogOf(new_time) - baseline.mean) > Margin(baseline, 1, 0.01);
//
// Values are logarithms, so that noise is relative. Noise is the spread between whole runs, and
// never that of the launches within one: those share the run's clocks and placement, so they agree
// far better than runs do. The test is Student's t. A few runs give a poor estimate of one kernel's
// variance, so kernels borrow from each other (PoolNoise).
#pragma once

#include <span>
#include <vector>

namespace purlin {

double LogOf(double nanoseconds);
// The change, in percent, that a difference of two logarithms stands for.
double PercentOfLog(double log_ratio);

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
