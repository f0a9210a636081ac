// Quantiles of values that fit in memory. exact_quantiles.h is for those that do not.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

#include "base/numbers.h"

namespace purlin {

// The two values in the middle, which are the same one if the count is odd. There must be some.
template <typename Value>
std::pair<Value, Value> MiddleValues(std::vector<Value> values) {
  const auto upper = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), upper, values.end());
  return {values.size() % 2 == 1 ? *upper : *std::max_element(values.begin(), upper), *upper};
}

// Halfway between the middle values. Of no values it is NaN, or 0 for integers.
template <typename Value>
Value Median(std::vector<Value> values) {
  if (values.empty()) return std::numeric_limits<Value>::quiet_NaN();
  const auto [lower, upper] = MiddleValues(std::move(values));
  return std::midpoint(lower, upper);
}

// The value below which a further one would fall with probability `fraction`. The i-th smallest of
// n values stands at i / (n + 1), with straight lines between them. Of no values it is NaN.
double Quantile(std::vector<double> values, double fraction);

}  // namespace purlin
