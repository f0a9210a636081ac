// The command `forecast`: the GPU busy time of a job or bundle on another GPU.
#pragma once

#include "proto/query.h"
#include "proto/report.h"
#include "proto/workload.h"

namespace purlin {

absl::StatusOr<Report> ForecastAnalysis(const Workload& workload, const Flags& flags);

}  // namespace purlin
