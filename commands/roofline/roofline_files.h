// For a command that runs `roofline` on what it has recorded.
#pragma once

#include <string>

#include "commands/invocation.h"

namespace purlin {

// Gives an invocation of `roofline` --dump and --plot, with files whose paths begin with `stem`.
absl::Status AskForRooflineFiles(const std::string& stem, Invocation& invocation);

}  // namespace purlin
