#include "base/statistics.h"

#include <cmath>

namespace purlin {

double Quantile(std::vector<double> values, double fraction) {
  if (values.empty()) return kNullDouble;
  std::ranges::sort(values);
  const double count = values.size();
  const double position = std::clamp(fraction * (count + 1) - 1, 0.0, count - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], position - below);
}

}  // namespace purlin
