// `purlin report`: the timeline, operators, shapes, ranges, steps and collectives of a workload, in
// one pass over its ranks. docs/report.md describes the tables.
#pragma once

#include "proto/query.h"
#include "proto/report.h"
#include "proto/workload.h"

namespace purlin {

absl::StatusOr<Report> ReportAnalysis(Workload workload, const Flags& flags);

}  // namespace purlin
