// The files that `purlin roofline` writes beside its report: --dump and --counters-csv.
#pragma once

#include "commands/invocation.h"
#include "report/report.h"

namespace purlin {

absl::Status PrepareRoofline(Invocation& invocation);
absl::Status WriteRooflineFiles(Report& report, const Invocation& invocation);

}  // namespace purlin
