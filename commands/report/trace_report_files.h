// What `purlin report` does on this machine: it finds the files that TraceLens' flags name, and
// writes the CSV folder, the workbook and the trace for Perfetto.
#pragma once

#include "commands/invocation.h"
#include "report/report.h"

namespace purlin {

absl::Status PrepareTraceReport(Invocation& invocation);
absl::Status WriteTraceReportFiles(Report& report, const Invocation& invocation);

}  // namespace purlin
