// A report as one HTML file.
#pragma once

#include <string>

#include "commands/invocation.h"
#include "report/report.h"

namespace purlin {

absl::Status WriteHtmlFile(const Report& report, const Invocation& invocation,
                           const std::string& path);

// The last part of a path, since the file is for sending on.
std::string ShownName(const Source& source);

}  // namespace purlin
