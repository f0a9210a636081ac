#pragma once

#include <span>
#include <string>

#include "report/report.h"

namespace purlin {

// Keeps the tables that a user named, in any case, in that order and with all their rows shown.
// NotFound lists the tables that there are.
absl::Status KeepTables(std::span<const std::string> ids, Report& report);

}  // namespace purlin
