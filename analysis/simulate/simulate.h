// The command `simulate`: one shape, sheets of shapes, or a calibration.
#pragma once

#include "proto/query.h"
#include "report/report.h"
#include "shard/workload.h"

namespace purlin {

// The workload is empty unless --calibrate names jobs.
absl::StatusOr<Report> SimulateAnalysis(const Workload& workload, const Flags& flags);

}  // namespace purlin
