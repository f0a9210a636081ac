// Names that nobody can guess and no other process or machine will make.
#pragma once

#include <string>

namespace purlin {

// 32 hexadecimal digits from the kernel's random source.
std::string RandomId();

}  // namespace purlin
