// The commands that only read and return a report. Each is a command of the binary, a query over
// gRPC, and the route /api/v1/NAME.
#pragma once

#include <span>
#include <string_view>

#include "commands/command.h"

namespace purlin {

// In the order of the help.
std::span<const Command> ReportCommands();
// Null if there is none.
const Command* FindReportCommand(std::string_view name);

}  // namespace purlin
