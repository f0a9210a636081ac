#include <unistd.h>

#include <algorithm>

#include "base/exceptions.h"
#include "base/memory.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/parse.h"
#include "cli/shell_help.h"
#include "commands/client/console.h"
#include "commands/client/print_report.h"
#include "commands/flag_listing.h"
#include "commands/invocation.h"
#include "report/json.h"

namespace purlin {
namespace {

constexpr const char* kVersionLine = "purlin " PURLIN_VERSION "\n";

absl::StatusOr<int> Print(const std::string& text) {
  RETURN_IF_ERROR(WriteToStandardOutput(text));
  return kExitDone;
}

absl::StatusOr<const Command*> FindCommand(const std::vector<Command>& commands,
                                           std::string_view name) {
  std::vector<std::string_view> names;
  for (const Command& command : commands) {
    if (command.spec.name == name) return &command;
    names.push_back(command.spec.name);
  }
  const std::string suggestion = Suggestion(name, names);
  return InvalidArgument("there is no command '%s'%s", name,
                         suggestion.empty() ? "; purlin --help lists them" : suggestion);
}

bool IsHelpFlag(std::string_view word) { return word == "--help" || word == "-h"; }

absl::StatusOr<int> Run(std::span<const std::string> arguments) {
  if (arguments.empty()) return InvalidArgument("name a command; purlin --help lists them");
  const std::string& first = arguments[0];
  if (first == "--version" || first == "-v") return Print(kVersionLine);

  const std::vector<Command> commands = AllCommands();
  const Terminal terminal = TerminalAt(STDOUT_FILENO);
  const TextOptions options = {.width = static_cast<size_t>(terminal.width),
                               .colour = terminal.colour};
  const bool help_first = first == "help" || IsHelpFlag(first);
  if (help_first && arguments.size() == 1) return Print(ProgramHelp(commands, options));

  if (help_first && arguments[1] == "--man") return Print(ManualPage(commands, PURLIN_VERSION));
  if (help_first && arguments[1] == "--json") {
    std::vector<const CommandSpec*> specs;
    specs.reserve(commands.size());
    for (const Command& command : commands) specs.push_back(&command.spec);
    RETURN_IF_ERROR(RenderJson(ListFlags(specs), WriteToStandardOutput));
    return kExitDone;
  }
  ASSIGN_OR_RETURN(const Command* command, FindCommand(commands, arguments[help_first ? 1 : 0]));
  if (help_first ||
      std::any_of(arguments.begin(), std::ranges::find(arguments, "--"), IsHelpFlag)) {
    return Print(CommandHelp(command->spec, options));
  }
  const absl::StatusOr<Invocation> invocation =
      ParseInvocation(command->spec, arguments.subspan(1));
  if (invocation.ok() && invocation->wants_version) return Print(kVersionLine);
  if (invocation.ok()) return command->run(*invocation);
  PrintError(MessageOf(invocation.status()));
  PrintNote(StrCat("purlin ", first, " --help shows the flags, with examples"));
  return kExitError;
}

}  // namespace
}  // namespace purlin

int main(int argc, char** argv) {
  purlin::TuneAllocator(purlin::ProcessKind::kCommand);
  int exit_status = purlin::kExitError;
  const absl::Status status = purlin::CatchExceptions([&]() -> absl::Status {
    ASSIGN_OR_RETURN(exit_status, purlin::Run(std::vector<std::string>(argv + 1, argv + argc)));
    return absl::OkStatus();
  });
  if (!status.ok()) purlin::PrintError(purlin::MessageOf(status));
  return exit_status;
}
