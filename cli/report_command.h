// Runs a command that returns a report (commands/registry.h), from its flags to its output.
#pragma once

#include "commands/invocation.h"

namespace purlin {

// Answers, writes the command's own files, and prints. Returns the exit status.
absl::StatusOr<int> RunReportCommand(const Invocation& invocation);

}  // namespace purlin
