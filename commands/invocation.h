// A parsed command line, and the commands that can run one.
#pragma once

#include <string>
#include <vector>

#include "commands/client/input_files.h"
#include "commands/command.h"
#include "proto/query.h"

namespace purlin {

// Exit statuses. `check` adds 1 and 3.
inline constexpr int kExitDone = 0;
inline constexpr int kExitError = 2;

struct Invocation {
  Query query;                     // with the contents of the files that flags name
  Flags client;                    // the flags that stay on this machine
  std::vector<std::string> words;  // for a command whose arguments are not sources
  InputFiles inputs;               // as far as they are known yet
};

struct Command {
  CommandSpec spec;
  // Returns the exit status. An error is printed, and gives kExitError.
  absl::StatusOr<int> (*run)(const Invocation& invocation);
};

// In the order of --help.
std::vector<Command> AllCommands();

}  // namespace purlin
