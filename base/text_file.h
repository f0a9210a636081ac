// Small files that people edit: settings, tokens, passwords and certificates.
#pragma once

#include <string>

#include "base/status.h"

namespace purlin {

// The file as DecodeText gives it, with lines that end in LF. Errors name the file, and never show
// its text, which may be secret.
absl::StatusOr<std::string> ReadTextFile(const std::string& path, size_t max_bytes);

}  // namespace purlin
