// A private folder in TMPDIR that goes, with all it holds, when this object does.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>

#include "base/status.h"

namespace purlin {

inline std::string TemporaryRoot() {
  const char* given = std::getenv("TMPDIR");
  return given != nullptr && *given != '\0' ? given : "/tmp";
}

class TemporaryFolder {
 public:
  static absl::StatusOr<std::unique_ptr<TemporaryFolder>> Make() {
    std::string path = TemporaryRoot() + "/purlin-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) {
      const int error = errno;
      return SystemError(
          error, "cannot make a folder in " + TemporaryRoot() + " (set TMPDIR to use another)");
    }
    return std::make_unique<TemporaryFolder>(path);
  }

  explicit TemporaryFolder(std::string path) : path_(std::move(path)) {}
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace purlin
