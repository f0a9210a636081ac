// Names that nobody can guess and no other process or machine will make.
#pragma once

#include <string>

namespace purlin {

// 32 hexadecimal digits from the kernel's random source.
std::string RandomId();

inline bool IsRandomId(const std::string& text) {
  return text.size() == 32 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

}  // namespace purlin
