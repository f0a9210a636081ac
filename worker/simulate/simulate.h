// The command `simulate`: one shape, sheets of shapes, or a calibration.
#pragma once

#include "proto/query.h"
#include "proto/report.h"
#include "proto/workload.h"

namespace purlin {

// The workload is empty unless --calibrate names jobs.
absl::StatusOr<Report> SimulateAnalysis(const Workload& workload, const Flags& flags);

}  // namespace purlin
