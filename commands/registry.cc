#include "commands/registry.h"

#include <vector>

namespace purlin {

std::span<const Command> ReportCommands() {
// Each function is defined in the command's own file, and is called only here.
#define PURLIN_COMMAND(function) \
  [] {                           \
    extern Command function();   \
    return function();           \
  }()
  static const std::vector<Command> commands = {
      // clang-format off
      PURLIN_COMMAND(DiagnoseCommand),
      PURLIN_COMMAND(AnalyzeCommand),
      PURLIN_COMMAND(RooflineCommand),
      PURLIN_COMMAND(ReportCommand),
      PURLIN_COMMAND(TimelineCommand),
      PURLIN_COMMAND(SimulateCommand),
      PURLIN_COMMAND(ForecastCommand),
      PURLIN_COMMAND(CompareCommand),
      PURLIN_COMMAND(CheckCommand),
      PURLIN_COMMAND(RanksCommand),
      PURLIN_COMMAND(SqlCommand),
      PURLIN_COMMAND(RegressionsCommand),
      PURLIN_COMMAND(TopCommand),
      // clang-format on
  };
#undef PURLIN_COMMAND
  return commands;
}

const Command* FindReportCommand(std::string_view name) {
  for (const Command& command : ReportCommands()) {
    if (command.spec.name == name) return &command;
  }
  return nullptr;
}

}  // namespace purlin
