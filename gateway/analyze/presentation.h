// The flags of `analyze` that only change how a finished report looks.
#pragma once

#include <string>
#include <string_view>

#include "proto/query.h"
#include "proto/report.h"

namespace purlin {

absl::Status KeepColumns(const Flags& flags, Report& report);         // --cols
absl::Status IncludeColumns(const Flags& flags, Report& report);      // --include-cols
absl::Status ShortenKernelNames(const Flags& flags, Report& report);  // --kernel-verbose

// Demangled, without namespaces, and with `level` - 1 levels of template arguments.
std::string KernelNameAtLevel(const std::string& name, int level);

}  // namespace purlin
