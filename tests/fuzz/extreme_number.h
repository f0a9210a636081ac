// A change that keeps a text well formed, and so reaches the arithmetic behind its parser.
#pragma once

#include <array>
#include <random>
#include <string>

namespace purlin {

// Replaces one run of digits with a number at some edge.
inline std::string WithExtremeNumber(std::string text, std::mt19937& random) {
  static constexpr std::array kNumbers = {"0",
                                          "-1",
                                          "1",
                                          "0.5",
                                          "1e-300",
                                          "1e18",
                                          "1e300",
                                          "-1e300",
                                          "65536",
                                          "2147483647",
                                          "4294967296",
                                          "4611686018427387904",
                                          "9223372036854775807",
                                          "-9223372036854775807",
                                          "-9223372036854775808",
                                          "18446744073709551615"};
  constexpr const char* kDigits = "0123456789";
  const size_t within = text.find_first_of(kDigits, random() % (text.size() + 1));
  if (within == std::string::npos) return text;
  const size_t start = text.find_last_not_of(kDigits, within) + 1;
  return text.replace(start, text.find_first_not_of(kDigits, within) - start,
                      kNumbers[random() % kNumbers.size()]);
}

}  // namespace purlin
