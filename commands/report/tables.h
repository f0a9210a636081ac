// The tables of `purlin report`, which docs/report.md and docs/collectives.md describe. People see
// a few columns of each; the hidden ones have TraceLens' names and units, for scripts. The terminal
// gives each fact once, so a table is hidden where another says more.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/diagnose/diagnosed_trace.h"
#include "report/report.h"

namespace purlin {

struct ReportOptions {
  TraceOptions analysis;
  std::vector<std::string> tables;  // if not empty, only these
  int64_t max_signatures = INT64_MAX;
  int64_t max_shapes = INT64_MAX;  // in each sheet
  int64_t max_short_kernels = INT64_MAX;
  bool full_diagnosis = false;
  bool shows_kernels = false;
  bool short_kernels = false;
  bool origami_columns = false;
  bool every_part = false;  // of each collective
};

absl::StatusOr<Report> TraceReport(const DiagnosedTrace& found, const ReportOptions& options);

// The rest are its parts.

// gpu_timeline, rank_timelines, gpu_timeline_by_gpu and coverage.
void AddTimelineTables(const TraceAnalysis& trace, Report& report);

// idle_causes.
void AddIdleCauses(const TraceAnalysis& trace, Report& report);

// memory.
void AddMemoryTable(const TraceAnalysis& trace, Report& report);

// steps and step_kernels.
void AddStepTables(const JobSteps& steps, const ReportOptions& options, Report& report);

// ops_summary_by_category, ops_summary and ops_unique_args.
void AddOperatorTables(const TraceAnalysis& trace, const ReportOptions& options, Report& report);

// operator_tree.
void AddOperatorTree(const TraceAnalysis& trace, Report& report);

// module_tree.
void AddModuleTree(const TraceAnalysis& trace, Report& report);

// call_stacks.
void AddCallStacks(const TraceAnalysis& trace, Report& report);

// kernels, kernel_summary and short_kernels_summary.
void AddKernelTables(const TraceAnalysis& trace, const ReportOptions& options, Report& report);

// shapes, simulated, unified_perf_summary, and a sheet for each model: GEMM, SDPA_fwd...
void AddShapeTables(const DiagnosedTrace& found, const ReportOptions& options, Report& report);

// range_tree_top, range_tree and ranges.
void AddRangeTables(const TraceAnalysis& trace, const ReportOptions& options, Report& report);

// nccl_summary_implicit_sync, straggler_summary, send_recv_summary, coll_analysis,
// nccl_implicit_sync and nccl_long. None if nothing communicated.
void AddCollectiveTables(const CollectiveSummary& summary, const ReportOptions& options,
                         Report& report);

}  // namespace purlin
