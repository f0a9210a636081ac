// The report commands, a file each. ReportCommands lists them.
#pragma once

#include "proto/command.h"

namespace purlin {

CommandSpec AnalyzeCommand();
CommandSpec RooflineCommand();
CommandSpec SimulateCommand();
CommandSpec CompareCommand();

}  // namespace purlin
