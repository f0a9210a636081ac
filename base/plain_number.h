#pragma once

#include <string>

namespace purlin {

// Without an exponent: with two digits, 1.7e-6 is "0.0000017" and 12345.6 is "12,346". Digits
// before the point are never dropped, and zeros at the end of a fraction are. A value that would
// need more than nine zeros is "~0".
std::string PlainNumber(double value, int significant_digits);

// What AppendDouble writes: the shortest text that reads back as the same finite double.
std::string ExactNumber(double value);

}  // namespace purlin
