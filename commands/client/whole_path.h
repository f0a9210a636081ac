#pragma once

#include <filesystem>
#include <string>

namespace purlin {

// Absolute, and ending in a name even if `path` is "." or ends in a slash.
inline std::filesystem::path WholePath(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path whole = std::filesystem::absolute(path, ignored).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

}  // namespace purlin
