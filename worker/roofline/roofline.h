// `purlin roofline`. The method is in docs/roofline.md.
#pragma once

#include "proto/query.h"
#include "proto/report.h"
#include "proto/workload.h"

namespace purlin {

absl::StatusOr<Report> AnalyzeRoofline(const Workload& workload, const Flags& flags);

}  // namespace purlin
