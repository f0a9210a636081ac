// The flags of `analyze` that only change how a finished report looks.
#pragma once

#include "proto/query.h"
#include "report/report.h"

namespace purlin {

absl::Status KeepColumns(const Flags& flags, Report& report);         // --cols
absl::Status IncludeColumns(const Flags& flags, Report& report);      // --include-cols
absl::Status ShortenKernelNames(const Flags& flags, Report& report);  // --kernel-verbose

}  // namespace purlin
