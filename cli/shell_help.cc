#include "cli/shell_help.h"

#include <absl/strings/str_replace.h>

#include "base/strings.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "commands/client/print_report.h"

namespace purlin {
namespace {

std::string Roff(std::string_view text) {
  return "\\&" + absl::StrReplaceAll(ToAbsl(text), {{"\\", "\\e"}, {"-", "\\-"}, {"`", "\\(ga"}});
}

bool IsShared(const FlagSpec& flag) {
  return std::ranges::count(OutputFlags(), flag.help, &FlagSpec::help) +
             std::ranges::count(ServerFlags(), flag.help, &FlagSpec::help) >
         0;
}

void AppendFlag(const FlagSpec& flag, std::string& page) {
  StrAppend(&page, ".TP\n.B ", Roff(TermOf(flag)), "\n", Roff(MeaningOf(flag)), ".\n");
}

// Anything that is neither a command, a flag nor a choice is completed as a file.
std::string BashCompletion(std::span<const Command> commands) {
  std::string choices;
  std::string flags;
  std::vector<std::string_view> names;
  for (const Command& command : commands) {
    names.push_back(command.spec.name);
    std::vector<std::string_view> all = {"--help"};
    for (const FlagSpec& flag : command.spec.flags) {
      for (const std::string_view name : Split(flag.names, ',')) {
        all.push_back(name);
        if (!flag.choices.empty())
          StrAppend(&choices, "    '", command.spec.name, " ", name, "') words='",
                    JoinWords(flag.choices), "' ;;\n");
      }
    }
    StrAppend(&flags, "    '", command.spec.name, " -'*) words='", JoinWords(all), "' ;;\n");
  }
  return StrCat("_purlin() {\n  local words='' word=${COMP_WORDS[COMP_CWORD]}\n",
                "  case \"${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD - 1]}\" in\n", choices,
                "  esac\n", "  case \"${COMP_WORDS[1]} $word\" in\n", flags, "  esac\n",
                "  if ((COMP_CWORD == 1)); then words='", JoinWords(names),
                " --help --version'; fi\n",
                "  COMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n}\ncomplete -o default -F "
                "_purlin purlin\n");
}

std::string FishCompletion(std::span<const Command> commands) {
  const auto quoted = [](std::string_view text) {
    return StrCat("'", absl::StrReplaceAll(ToAbsl(text), {{"\\", "\\\\"}, {"'", "\\'"}}), "'");
  };
  std::string script;
  for (const Command& command : commands) {
    StrAppend(&script, "complete -c purlin -n __fish_use_subcommand -f -a ", command.spec.name,
              " -d ", quoted(command.spec.summary), "\n");
    for (const FlagSpec& flag : command.spec.flags) {
      StrAppend(&script, "complete -c purlin -n '__fish_seen_subcommand_from ", command.spec.name,
                "' -l ", flag.key(),
                flag.choices.empty() ? "" : " -x -a " + quoted(JoinWords(flag.choices)), " -d ",
                quoted(flag.help), "\n");
    }
  }
  return script;
}

absl::StatusOr<int> PrintCompletion(const Invocation& invocation) {
  const std::string shell = invocation.words.size() == 1 ? invocation.words[0] : "";
  if (shell != "bash" && shell != "zsh" && shell != "fish")
    return InvalidArgument("completion takes bash, zsh or fish");
  const std::string preamble =
      shell == "zsh" ? "autoload -U +X compinit bashcompinit && compinit && bashcompinit\n" : "";
  RETURN_IF_ERROR(WriteToStandardOutput(
      preamble + (shell == "fish" ? FishCompletion : BashCompletion)(AllCommands())));
  return kExitDone;
}

}  // namespace

std::string ManualPage(std::span<const Command> commands, std::string_view version) {
  std::string page =
      StrCat(".TH PURLIN 1 \"\" \"purlin ", version,
             "\"\n.SH NAME\npurlin \\- analyse and compare GPU profiles of whole jobs\n",
             ".SH SYNOPSIS\n.B purlin\nCOMMAND [SOURCE...] [FLAG...]\n.SH DESCRIPTION\n",
             Roff(kAboutSources), "\n");
  for (const Command& command : commands) {
    StrAppend(&page, ".SH ", Roff(StrCat("purlin ", command.spec.name, ArgumentsOf(command.spec))),
              "\n", Roff(command.spec.summary), ".\n");
    for (const FlagSpec& flag : command.spec.flags) {
      if (!flag.help.empty() && !IsShared(flag)) AppendFlag(flag, page);
    }
    page += ".PP\n.EX\n";
    for (const std::string_view example : command.spec.examples)
      StrAppend(&page, Roff(example), "\n");
    page += ".EE\n";
  }
  page += ".SH OUTPUT\nEvery command that makes a report takes these.\n";
  for (const FlagSpec& flag : OutputFlags()) AppendFlag(flag, page);
  page += ".SH SERVER\nEvery command that reaches a server takes these.\n";
  for (const FlagSpec& flag : ServerFlags()) AppendFlag(flag, page);
  return StrCat(page, ".SH EXIT STATUS\n", Roff(kAboutExit),
                "\n.SH FILES\nThe manual is in share/doc/purlin, and files for deployment are in "
                "share/purlin.\n");
}

Command CompletionCommand() {
  return {{.name = "completion",
           .summary = "Print the script that completes commands and flags in a shell",
           .arguments = CommandSpec::Arguments::kWords,
           .arguments_help = "bash|zsh|fish",
           .examples = {"source <(purlin completion bash)"}},
          PrintCompletion};
}

}  // namespace purlin
