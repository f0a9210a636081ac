// Changes how a finished report looks, as the user asks.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "report/report.h"

namespace purlin {

// --cols: of each table of metrics, shows only the columns with these numbers, where 0 is the
// metric's title. With no numbers, nothing changes.
absl::Status KeepMetricColumns(const std::vector<std::string>& numbers, Report& report);

// --include-cols: shows the hidden columns that have these names.
absl::Status IncludeColumns(const std::vector<std::string>& names, Report& report);

// Replaces each kernel's name, also in streamed tables.
void RenameKernels(const std::function<std::string(const std::string&)>& rename, Report& report);

}  // namespace purlin
