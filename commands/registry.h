// The report commands, a file each. ReportCommands lists them.
#pragma once

#include "commands/command.h"

namespace purlin {

CommandSpec AnalyzeCommand();
CommandSpec RooflineCommand();
CommandSpec ReportCommand();
CommandSpec SimulateCommand();
CommandSpec ForecastCommand();
CommandSpec CompareCommand();
CommandSpec CheckCommand();
CommandSpec RanksCommand();
CommandSpec RegressionsCommand();
CommandSpec TopCommand();

}  // namespace purlin
