// A report as an Excel workbook, with a sheet for each table. Text never becomes a formula.
#pragma once

#include "report/output.h"
#include "report/report.h"

namespace purlin {

// An error in a build without libxlsxwriter.
absl::Status CheckXlsxAvailable();

absl::Status RenderXlsx(const Report& report, const Output::Sink& sink);

}  // namespace purlin
