// A report as one HTML file.
#pragma once

#include <string>

#include "commands/invocation.h"
#include "report/report.h"

namespace purlin {

absl::Status WriteHtmlFile(const Report& report, const Invocation& invocation,
                           const std::string& path);

}  // namespace purlin
