// What --help prints, made from the commands' specifications.
#pragma once

#include <span>
#include <string>

#include "commands/invocation.h"
#include "report/text.h"

namespace purlin {

std::string ProgramHelp(std::span<const Command> commands, const TextOptions& options);
std::string CommandHelp(const CommandSpec& command, const TextOptions& options);

inline constexpr std::string_view kAboutSources =
    "A source is a profiler's file or folder or, with a server, job:NAME, bundle:NAME or "
    "jobs:LABEL=VALUE. Name sources before flags.";
inline constexpr std::string_view kAboutExit =
    "0 done, 1 check found a regression, 2 error, 3 check cannot judge.";

std::string JoinWords(std::span<const std::string_view> words, std::string_view separator = " ");

// What follows the command's name in its usage, with a blank before it.
std::string ArgumentsOf(const CommandSpec& command);
// "-k, --kernel KERNEL...", and what it does.
std::string TermOf(const FlagSpec& flag);
std::string MeaningOf(const FlagSpec& flag);

}  // namespace purlin
