// Numbers as the stored formats hold them: their bytes in memory, which are little-endian.
#pragma once

#include <cstring>
#include <string>

namespace purlin {

template <typename T>
void AppendRaw(T value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

template <typename T>
T ReadRaw(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

}  // namespace purlin
