// Runs a command that returns a report (proto/command.h), from its flags to its output.
#pragma once

#include "base/progress.h"
#include "cli/invocation.h"
#include "proto/report.h"

namespace purlin {

// The report for the invocation's query, wherever its sources are. `progress` may be null, and
// must outlive the report's streamed tables.
absl::StatusOr<Report> AnswerQuery(const Invocation& invocation, Progress* progress);

// Answers, writes the command's own files, and prints. Returns the exit status.
absl::StatusOr<int> RunReportCommand(const Invocation& invocation);

}  // namespace purlin
