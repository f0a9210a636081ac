// A percentage as it stands in a sentence, with as many digits as its size needs.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "base/strings.h"

namespace purlin {

// "27%", "4.2%", "0.31%".
inline std::string Percent(double percent) {
  const double size = std::abs(percent);
  if (size > 0 && size < 0.005)
    return absl::StrFormat(
        "%.*f%%", std::min(12, 1 - static_cast<int>(std::floor(std::log10(size)))), percent);
  const bool whole = size == std::floor(size) || (size >= 9.95 && (size < 99 || size > 100));
  return absl::StrFormat("%.*f%%", whole ? 0 : size >= 0.995 ? 1 : 2, percent);
}

inline std::string SignedPercent(double percent) {
  return StrCat(percent < 0 ? "−" : "+", Percent(std::round(100 * std::abs(percent)) / 100));
}

}  // namespace purlin
