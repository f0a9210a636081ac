// The counter metrics of one GPU model, as the flags of `analyze` ask for them.
#pragma once

#include <memory>
#include <string>

#include "analysis/metrics/metric_run.h"

namespace purlin {

// Table 1.1: sysinfo.csv's columns, or what another profiler says about the GPU.
void AddSystemInfo(const std::vector<GpuGroup>& groups, bool shown, const Flags& flags,
                   Report& report);

// Fills the run's catalogues, from the built-in metrics, --config-dir, --block and --explain.
absl::Status ChooseMetrics(MetricRun& run, Report& report);

// Evaluates what was chosen. The verdict goes before the report's other tables, the rest after.
absl::Status AddMetrics(const std::shared_ptr<MetricRun>& run, Report& report);

}  // namespace purlin
