// Splits a command's arguments into flags with their values, and the rest.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "commands/command.h"

namespace purlin {

struct GivenFlag {
  const FlagSpec* spec;
  std::vector<std::string> values;
};

struct SplitArguments {
  std::vector<GivenFlag> flags;     // in order, each time that one was given
  std::vector<std::string> others;  // in order: words, unknown flags, and what follows those
};

absl::StatusOr<SplitArguments> SplitFlags(const CommandSpec& command,
                                          std::span<const std::string> arguments);

}  // namespace purlin
