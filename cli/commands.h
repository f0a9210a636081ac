#pragma once

#include <vector>

#include "commands/command.h"

namespace purlin {

// The commands that make a report, and then those that run things, in the order of --help.
std::vector<Command> AllCommands();

}  // namespace purlin
