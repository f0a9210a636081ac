// The files that `purlin roofline` writes beside its report: --dump and --counters-csv.
#pragma once

#include <string>

#include "commands/invocation.h"
#include "report/report.h"

namespace purlin {

// Gives an invocation of `roofline` --dump and --plot, with files whose paths begin with `stem`.
absl::Status AskForRooflineFiles(const std::string& stem, Invocation& invocation);

absl::Status PrepareRoofline(Invocation& invocation);
absl::Status WriteRooflineFiles(Report& report, const Invocation& invocation);

}  // namespace purlin
