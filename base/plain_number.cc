#include "base/plain_number.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>

#include "base/numbers.h"

namespace purlin {

std::string PlainNumber(double value, int significant_digits) {
  const double size = std::abs(value);
  if (size == 0) return "0";
  if (size < 1e-10) return "~0";
  // Nobody reads more than seven groups of digits, and a double has no more.
  if (!(size < 1e21)) return absl::StrFormat("%.*g", significant_digits, value);
  const int decimals =
      std::max(0, significant_digits - 1 - static_cast<int>(std::floor(std::log10(size))));
  std::string text = absl::StrFormat("%.*f", decimals, value);
  if (decimals > 0) text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return GroupDigits(text);
}

std::string ExactNumber(double value) {
  std::string text;
  AppendDouble(value, text);
  return text;
}

}  // namespace purlin
