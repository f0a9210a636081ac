#pragma once

#include <cstdlib>
#include <string>

namespace purlin {

// Empty if the variable is not set.
inline std::string EnvironmentValue(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace purlin
