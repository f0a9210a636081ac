// Delivers a report as --output-format and --output-name ask, and its warnings to standard error.
#pragma once

#include <functional>
#include <string>

#include "commands/invocation.h"
#include "report/output.h"
#include "report/report.h"

namespace purlin {

// Warns of a name for an output that is printed.
void WarnOfUnusedName(const OutputOptions& output);

absl::Status PrintReport(const Report& report, const Invocation& invocation);

// --output-name, or purlin_COMMAND_TIME, ending in `extension` (such as ".txt") once.
std::string OutputPath(const Invocation& invocation, std::string_view extension);

// Writes a file whole or not at all: what `render` gives its sink takes the name only at the end.
// Folders on the way are made, and none of `inputs` is written over.
absl::Status WriteOutputFile(const std::string& path, const InputFiles& inputs,
                             const std::function<absl::Status(const Output::Sink&)>& render);

absl::Status WriteCsvFile(const Table& table, const std::string& path, const InputFiles& inputs);
// A file for each table.
absl::Status WriteCsvFolder(const Report& report, const std::string& folder,
                            const InputFiles& inputs);

// Says on standard error what was written, unless --quiet.
void NoteWritten(const std::string& path, const Invocation& invocation);

absl::Status WriteToStandardOutput(std::string_view text);

}  // namespace purlin
