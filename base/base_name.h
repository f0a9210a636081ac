#pragma once

#include <string_view>

namespace purlin {

// What follows the last slash, or all of a path that has none. It points into `path`.
inline std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace purlin
