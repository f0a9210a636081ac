// The catalogue's tables with their values, coverage, and spread between ranks.
#pragma once

#include "analysis/metrics/metric_run.h"

namespace purlin {

void AddNote(Table& table, std::string_view sentence);

void WantMetricTables(MetricRun& run);

// One table of the catalogue. It is hidden from people if nothing in it was measured.
Table& AddMetricTable(const MetricRun& run, const MetricBlock& block, const MetricTable& table,
                      Report& report);

// The tables of block 3 as one, for the drawing.
void AddMemoryChart(const MetricRun& run, const MetricBlock& block, Report& report);

// The table `spread`: the utilisations and times on which ranks differ most.
void AddSpread(const MetricRun& run, Report& report);

// The table `definitions`: each chosen metric's meaning and the formula of its main column.
void AddDefinitions(const MetricRun& run, Report& report);

// For --per-kernel: `metric_definitions`, and `kernel_metrics` with a row for each cell.
void AddKernelMetrics(const std::shared_ptr<const MetricRun>& run, Report& report);

}  // namespace purlin
