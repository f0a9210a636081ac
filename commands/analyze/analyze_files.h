// What `analyze` adds to the csv and db formats: rocprof-compute's database and its views.
#pragma once

#include "commands/invocation.h"
#include "report/report.h"

namespace purlin {

absl::Status PrepareAnalyze(Invocation& invocation);

// For csv: kernel.csv, kernel_metric.csv, workload_metric.csv and per_kernel_pc_sampling/.
absl::Status WriteAnalyzeFiles(Report& report, const Invocation& invocation);

}  // namespace purlin
