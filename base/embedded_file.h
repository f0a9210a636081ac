// A file built into the binary by purlin_embed (cmake/embed.cmake).
#pragma once

#include <span>
#include <string_view>

namespace purlin {

struct EmbeddedFile {
  std::string_view name;  // relative to the embedded folder
  std::string_view contents;
};

// The contents of the file called `name`; empty if there is none.
inline std::string_view ContentsOf(std::span<const EmbeddedFile> files, std::string_view name) {
  for (const EmbeddedFile& file : files) {
    if (file.name == name) return file.contents;
  }
  return {};
}

}  // namespace purlin
