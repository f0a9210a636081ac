// Splits a user's command into the launcher's words and the program's, so that a profiler can go
// between them. Around the launcher it would see no kernels.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace purlin {

using CommandWords = std::vector<std::string>;

struct LaunchLine {
  struct Part {
    CommandWords launcher;
    CommandWords program;
  };
  std::vector<Part> parts;          // several for `mpirun -n 1 a : -n 2 b`
  std::string_view rank_variables;  // empty without a launcher
  std::optional<int> ranks;         // if the flags state their number

  bool has_launcher() const { return !rank_variables.empty(); }
};

// Where an unknown flag leaves doubt, the error asks for a "--" before the program.
absl::StatusOr<LaunchLine> SplitLaunchLine(std::span<const std::string> command);

// This process's rank, if a launcher started it as one of several.
std::optional<int> OwnRank();

}  // namespace purlin
