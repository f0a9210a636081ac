// `purlin analyze` on one source.
#pragma once

#include "proto/query.h"
#include "proto/report.h"
#include "proto/workload.h"

namespace purlin {

absl::StatusOr<Report> Analyze(const Workload& workload, const Flags& flags);

}  // namespace purlin
