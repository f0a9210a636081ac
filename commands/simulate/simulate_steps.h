// What `simulate` and `forecast` do with files on the client, since a server opens none.
#pragma once

#include "commands/invocation.h"
#include "report/report.h"

namespace purlin {

// Sources that are sheets of shapes are sent as --shapes.
absl::Status PrepareSimulate(Invocation& invocation);

// Writes GPU.calibrated.json for each GPU that was calibrated.
absl::Status WriteGpuFiles(Report& report, const Invocation& invocation);

// A --to that names a file is sent as --to-file.
absl::Status PrepareForecast(Invocation& invocation);

}  // namespace purlin
