// Fits long names into a column, so that names which differ still look different.
//
// A name that fits is kept. Any other is replaced by its short form, and cut if that is still too
// long. Names that then look alike show the place at which they differ, and as a last resort get a
// number, such as " #2".
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace purlin {

using ShortenName = std::string (*)(std::string_view name);

// Printable names of at most `width` columns. `shorten` may be null.
std::vector<std::string> FitNames(std::span<const std::string> names, size_t width,
                                  ShortenName shorten);

}  // namespace purlin
