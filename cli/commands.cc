#include "cli/service/commands.h"

#include "cli/agent/commands.h"
#include "cli/demo/demo.h"
#include "cli/profile/profile.h"
#include "cli/report_command.h"
#include "cli/shell_help.h"
#include "commands/invocation.h"

namespace purlin {

std::vector<Command> AllCommands() {
  std::vector<Command> commands;
  for (const CommandSpec& spec : ReportCommands()) commands.push_back({spec, RunReportCommand});
  commands.insert(commands.end(), {ProfileCommand(), PushCommand(), JobsCommand(), BundleCommand(),
                                   ServeCommand(), AgentCommand(), TokenCommand(), BackupCommand(),
                                   RestoreCommand(), DemoCommand(), CompletionCommand()});
  return commands;
}

}  // namespace purlin
