// Numbers to and from text, whatever the locale.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace purlin {

// "Not measured", in columns of numbers. Frozen: stored in shards.
inline constexpr int64_t kNullInt = std::numeric_limits<int64_t>::min();
inline constexpr double kNullDouble = std::numeric_limits<double>::quiet_NaN();

// Both want the whole text to be the number. ParseDouble refuses infinities and NaN.
std::optional<int64_t> ParseInt(std::string_view text);
std::optional<double> ParseDouble(std::string_view text);

// The shortest text that reads back as the same finite double.
void AppendDouble(double value, std::string& out);

// "1234567.5" becomes "1,234,567.5".
std::string GroupDigits(std::string number);

// Three significant digits and a unit that suits the size: "1.42 ms", "3.69 TB/s", "45.7 Top/s".
std::string HumanDuration(double nanoseconds);
std::string HumanQuantity(double value, std::string_view unit);

}  // namespace purlin
