// Lists the files of a job, and the jobs of a bundle. Hidden files and folders are passed over.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "ingest/formats/format.h"

namespace purlin {

struct FoundFile {
  InputFile input;
  bool named = false;    // by the user, and not just found in a folder
  absl::Status problem;  // why it cannot be opened, or listed if it is a folder
};

struct FoundFiles {
  std::string root;              // the innermost folder that holds all the paths; absolute
  std::vector<FoundFile> files;  // by the bytes of their paths, which are relative to `root`
};

// A file that is named brings along the description of the GPU that lies beside it.
absl::StatusOr<FoundFiles> FindFiles(std::span<const std::string> paths);

// Names, in byte order.
absl::StatusOr<std::vector<std::string>> ListSubfolders(const std::string& folder);

}  // namespace purlin
