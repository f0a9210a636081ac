#include "cli/invocation.h"
#include "cli/report_command.h"

namespace purlin {

std::vector<Command> AllCommands() {
  std::vector<Command> commands;
  for (const CommandSpec& spec : ReportCommands()) commands.push_back({spec, RunReportCommand});
  return commands;
}

}  // namespace purlin
