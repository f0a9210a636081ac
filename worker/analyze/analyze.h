// `purlin analyze` on one source.
#pragma once

#include "proto/query.h"
#include "proto/report.h"
#include "proto/workload.h"

namespace purlin {

absl::StatusOr<Report> Analyze(Workload source, const Flags& flags);

}  // namespace purlin
