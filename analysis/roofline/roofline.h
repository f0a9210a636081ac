// `purlin roofline`. The method is in docs/roofline.md.
#pragma once

#include "proto/query.h"
#include "report/report.h"
#include "shard/workload.h"

namespace purlin {

absl::StatusOr<Report> AnalyzeRoofline(const Workload& workload, const Flags& flags);

}  // namespace purlin
