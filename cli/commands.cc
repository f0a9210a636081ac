#include "cli/commands.h"

#include "cli/agent/commands.h"
#include "cli/demo/demo.h"
#include "cli/profile/profile.h"
#include "cli/report_command.h"
#include "cli/service/commands.h"
#include "cli/shell_help.h"
#include "commands/registry.h"

namespace purlin {

std::vector<Command> AllCommands() {
  std::vector<Command> commands(ReportCommands().begin(), ReportCommands().end());
  for (Command& command : commands) command.run = RunReportCommand;
  commands.insert(commands.end(),
                  {ProfileCommand(), CaptureCommand(), PushCommand(), JobsCommand(),
                   BundleCommand(), ServeCommand(), AgentCommand(), TokenCommand(), QuotaCommand(),
                   BackupCommand(), RestoreCommand(), DemoCommand(), CompletionCommand()});
  return commands;
}

}  // namespace purlin
