// --config FILE: a command's flags as YAML, for servers and agents.
#pragma once

#include <string>

#include "commands/command.h"

namespace purlin {

void BindConfigFlag(FlagSet& flags);

// Each key is a flag's long name. A switch takes true or false, and a repeated flag a list.
absl::StatusOr<Flags> ReadConfigFile(const CommandSpec& command, const std::string& path);

}  // namespace purlin
