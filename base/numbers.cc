#include "base/numbers.h"

#include <absl/strings/str_format.h>
#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/digits.h"
#include "base/plain_number.h"

namespace purlin {
namespace {

std::string_view WithoutPlus(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  return text;
}

std::string ThreeDigits(double value) {
  const double size = std::abs(value);
  if (size > 0 && size < 0.1) return PlainNumber(value, 2);
  return absl::StrFormat("%.*f", size >= 99.95 || size == 0 ? 0 : size >= 9.995 ? 1 : 2, value);
}

}  // namespace

std::optional<int64_t> ParseInt(std::string_view text) {
  if (const std::optional<int64_t> whole = ParseDigits(text)) return whole;
  text = WithoutPlus(text);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<double> ParseDouble(std::string_view text) {
  text = WithoutPlus(text);
  double value = 0;
  const auto result = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  if (result.ec != std::errc() || result.ptr != text.data() + text.size()) return std::nullopt;
  if (!std::isfinite(value)) return std::nullopt;
  return value;
}

void AppendDouble(double value, std::string& out) {
  std::array<char, 64> buffer;
  const double size = std::abs(value);
  const bool plain = size == 0 || (size >= 1e-4 && size < 1e16);
  const auto result =
      std::to_chars(buffer.begin(), buffer.end(), value,
                    plain ? std::chars_format::fixed : std::chars_format::scientific);
  out.append(buffer.data(), result.ptr);
}

std::string GroupDigits(std::string number) {
  const size_t first = number.find_first_not_of("+-");
  if (first == std::string::npos) return number;
  size_t end = std::min(number.find_first_not_of("0123456789", first), number.size());
  while (end > first + 3) number.insert(end -= 3, 1, ',');
  return number;
}

std::string HumanDuration(double nanoseconds) {
  if (!std::isfinite(nanoseconds)) return "N/A";
  double value = nanoseconds;
  for (const char* unit : {"ns", "us", "ms"}) {
    if (std::abs(value) < 999.5) return absl::StrFormat("%s %s", ThreeDigits(value), unit);
    value /= 1000;
  }
  if (std::abs(value) < 600) return ThreeDigits(value) + " s";
  if (std::abs(value) < 7200) return ThreeDigits(value / 60) + " min";
  return ThreeDigits(value / 3600) + " h";
}

std::string HumanQuantity(double value, std::string_view unit) {
  if (!std::isfinite(value)) return "N/A";
  constexpr std::array kPrefixes = {"", "k", "M", "G", "T", "P", "E"};
  size_t prefix = 0;
  for (; std::abs(value) >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) value /= 1000;
  return absl::StrFormat("%s %s%s", ThreeDigits(value), kPrefixes[prefix], unit);
}

}  // namespace purlin
