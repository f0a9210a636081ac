#pragma once

#include "analysis/merge/scan.h"
#include "report/report.h"

namespace purlin {

// Adds the warnings, and every count of skipped records in the hidden table `skipped`.
void AddDiagnostics(const Diagnostics& diagnostics, Report& report);

}  // namespace purlin
