// The tables that `report` makes from an OperatorProfile. People see a few columns of each; the
// hidden ones have TraceLens' names and units, for scripts.
#pragma once

#include "analysis/operators/operator_profile.h"
#include "report/report.h"

namespace purlin {

struct TableOptions {
  int64_t max_signatures = INT64_MAX;
  int64_t max_shapes = INT64_MAX;  // in each sheet
  int64_t max_short_kernels = INT64_MAX;
  bool shows_kernels = false;
  bool short_kernels = false;
  bool simulates = true;
  bool origami_columns = false;
};

// gpu_timeline, rank_timelines, gpu_timeline_by_gpu and coverage.
void AddTimelineTables(const OperatorProfile& profile, Report& report);

// ops_summary_by_category, ops_summary and ops_unique_args.
void AddOperatorTables(const OperatorProfile& profile, const TableOptions& options, Report& report);

// kernels, kernel_summary and short_kernels_summary.
void AddKernelTables(const OperatorProfile& profile, const TableOptions& options, Report& report);

// shapes, simulated, unified_perf_summary, and a sheet for each model: GEMM, SDPA_fwd...
void AddShapeTables(const OperatorProfile& profile, const TableOptions& options, Report& report);

// How many ranks a spread is taken over: the timed ones of a job, and none of a bundle's.
int64_t ComparableRanks(const OperatorProfile& profile);

// The share of the GPU time, communication aside, that a framework's operators launched.
double ShareWithOperators(const OperatorProfile& profile);

}  // namespace purlin
