// An error that data is missing has no report, whose warnings would say which files were left out.
#pragma once

#include <string>

#include "analysis/merge/scan.h"
#include "base/strings.h"
#include "shard/skip_kinds.h"

namespace purlin {

// The error, followed by the first of the files that could not be read and their causes.
inline absl::Status WithLeftOutFiles(const absl::Status& status, const Diagnostics& diagnostics) {
  if (status.ok()) return status;
  std::vector<std::string> files;
  for (const auto& [key, skip] : diagnostics.skips()) {
    if (skip.kind() == skips::kUnreadableFile.name) files.push_back(DescribeSkip(skip));
  }
  if (files.empty()) return status;
  return {status.code(), StrCat(MessageOf(status), "; ", ListSome(files, 3))};
}

}  // namespace purlin
