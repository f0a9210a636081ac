// The manual page and shell completion, made from the commands' specifications.
#pragma once

#include <span>
#include <string>

#include "commands/invocation.h"

namespace purlin {

std::string ManualPage(std::span<const Command> commands, std::string_view version);

Command CompletionCommand();

}  // namespace purlin
