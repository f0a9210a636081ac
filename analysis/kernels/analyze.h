// `purlin analyze` on one source.
#pragma once

#include "proto/query.h"
#include "report/report.h"
#include "shard/workload.h"

namespace purlin {

absl::StatusOr<Report> Analyze(Workload source, const Flags& flags);

}  // namespace purlin
