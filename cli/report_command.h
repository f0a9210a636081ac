// Runs a command that returns a report (proto/command.h), from its flags to its output.
#pragma once

#include "cli/invocation.h"

namespace purlin {

// Answers, writes the command's own files, and prints. Returns the exit status.
absl::StatusOr<int> RunReportCommand(const Invocation& invocation);

}  // namespace purlin
