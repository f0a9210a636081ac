// Tells cheaply whether a file has been written to.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace purlin {

struct FileStamp {
  // All files that cannot be examined have the same one.
  static FileStamp Of(const std::string& path) {
    std::error_code ignored;
    return {std::filesystem::file_size(path, ignored),
            std::filesystem::last_write_time(path, ignored)};
  }
  bool operator==(const FileStamp&) const = default;

  uint64_t size = 0;
  std::filesystem::file_time_type written;
};

}  // namespace purlin
