// What --help prints, made from the commands' specifications.
#pragma once

#include <span>
#include <string>

#include "cli/invocation.h"
#include "gateway/render/text.h"

namespace purlin {

std::string ProgramHelp(std::span<const Command> commands, const TextOptions& options);
std::string CommandHelp(const CommandSpec& command, const TextOptions& options);

}  // namespace purlin
