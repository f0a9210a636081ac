// The command `forecast`: the GPU busy time of a job or bundle on another GPU.
#pragma once

#include "proto/query.h"
#include "report/report.h"
#include "shard/workload.h"

namespace purlin {

absl::StatusOr<Report> ForecastAnalysis(const Workload& workload, const Flags& flags);

}  // namespace purlin
