// The steps of `purlin analyze` (commands/command.h says when each runs).
#pragma once

#include "commands/invocation.h"
#include "commands/query_context.h"
#include "shard/workload.h"

namespace purlin {

// Where the shards are: the report of one source.
absl::StatusOr<Report> AnalyzeWorkload(Workload&& workload, const Flags& flags);

// Asks the worker about each source, and sets the answers side by side.
absl::StatusOr<Report> AnalyzeSources(const Query& query, const QueryContext& context);

// The csv and db formats need each kernel's metrics, for rocprof-compute's database and its views.
absl::Status PrepareAnalyze(Invocation& invocation);

// For csv: kernel.csv, kernel_metric.csv, workload_metric.csv and per_kernel_pc_sampling/.
absl::Status WriteAnalyzeFiles(Report& report, const Invocation& invocation);

}  // namespace purlin
