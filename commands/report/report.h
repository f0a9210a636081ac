// `purlin report`: the timeline, operators, shapes, ranges, steps and collectives of a workload, in
// one pass over its ranks. docs/report.md describes the tables.
#pragma once

#include "proto/query.h"
#include "report/report.h"
#include "shard/workload.h"

namespace purlin {

absl::StatusOr<Report> ReportAnalysis(Workload workload, const Flags& flags);

}  // namespace purlin
