// The files that a command reads, so that it writes over none of them under any name.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <set>
#include <string>
#include <utility>

#include "base/file_descriptor.h"
#include "base/named_text.h"
#include "base/status.h"

namespace purlin {

// Of all the files of one flag. They travel inside the query, and a server takes none larger.
inline constexpr size_t kMaxFlagFileBytes = 64 << 20;

class InputFiles {
 public:
  // Anything but a plain file is ignored.
  void Add(const std::string& path) {
    if (struct stat facts{}; stat(path.c_str(), &facts) == 0 && S_ISREG(facts.st_mode))
      files_.emplace(facts.st_dev, facts.st_ino);
  }

  // Adds a file that a flag names, and reads it.
  absl::StatusOr<NamedText> ReadForQuery(const std::string& path) {
    ASSIGN_OR_RETURN(std::string contents, ReadWholeFile(path, kMaxFlagFileBytes));
    Add(path);
    return NamedText{std::filesystem::path(path).filename().string(), std::move(contents)};
  }

  absl::Status CheckOutput(const std::string& path) const {
    struct stat facts{};
    if (stat(path.c_str(), &facts) != 0 || !files_.contains({facts.st_dev, facts.st_ino}))
      return absl::OkStatus();
    return InvalidArgument("writing %s would overwrite an input", path);
  }

 private:
  std::set<std::pair<dev_t, ino_t>> files_;
};

}  // namespace purlin
