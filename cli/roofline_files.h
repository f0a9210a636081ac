// The files that `purlin roofline` writes beside its report: --dump and --counters-csv.
#pragma once

#include <string>

#include "cli/invocation.h"
#include "proto/report.h"

namespace purlin {

// What Roofline Extractor puts before "_EXTRACTED.csv" and ".html": the -c file without its
// extension, or DIR/DIRNAME for -D. Any other source gives its own name, in the current folder.
std::string RooflineFileStem(const Invocation& invocation);

absl::Status PrepareRoofline(Invocation& invocation);
absl::Status WriteRooflineFiles(Report& report, const Invocation& invocation);

}  // namespace purlin
