// Where a trace's GPU time goes: by operator, shape, kernel, range, module, step and collective.
//
//   ASSIGN_OR_RETURN(const TraceAnalysis trace, AnalyzeTrace(workload, {}));
//   trace.profile.timeline.exposed_communication_ns();
//   trace.shapes.joined[0].roofline_ns;          // of the shape that took the most time
//   trace.collectives.waits[0].member;           // the rank that the others wait for
//
// The ranks are read once, side by side. Each one's Activity is reduced to small totals, which are
// merged in order of rank. So memory follows one rank, and the number of threads changes no digit.
// The header of each part of the result explains its method.
#pragma once

#include <string>
#include <vector>

#include "analysis/collectives/collective_summary.h"
#include "analysis/merge/scan.h"
#include "analysis/operators/job_steps.h"
#include "analysis/operators/operator_profile.h"
#include "analysis/operators/ranges.h"
#include "analysis/trace/call_stacks.h"
#include "analysis/trace/idle_causes.h"
#include "analysis/trace/memory_peaks.h"
#include "analysis/trace/shape_efficiency.h"

namespace purlin {

struct TraceOptions {
  ProfileOptions profile;
  std::vector<std::string> step_ranges;  // as RankSteps::Of takes them
  bool skip_simulation = false;
  bool skip_collectives = false;
};

// How much of the GPU time, communication aside, is known in how much detail.
struct ShapeCoverage {
  enum class Gap {
    kNone,
    kGraphReplays,  // their operators are in the trace of the capture, which was not given
    kNotRecorded,   // the profiler ran without record_shapes
  };

  double operator_percent = 0;  // launched by a framework's operators
  // These three are NaN if the GPUs only communicated.
  double shape_percent = 0;
  double model_percent = 0;
  double no_operator_percent = 0;
  Gap gap = Gap::kNone;  // the likely reason, if much time has no shapes
};

struct TraceAnalysis {
  OperatorProfile profile;
  ShapeCoverage coverage;
  ShapeEfficiencies shapes;
  JobSteps steps;
  std::vector<SpanTime> operator_tree;
  std::vector<SpanTime> range_tree;
  std::vector<RangeKernel> range_kernels;
  std::vector<SpanTime> module_tree;
  std::vector<CallStackTime> call_stacks;
  IdleCauses idle;
  std::vector<MemoryPeak> memory;
  CollectiveSummary collectives;
  Diagnostics diagnostics;
};

// FailedPrecondition if no kernel has a time.
absl::StatusOr<TraceAnalysis> AnalyzeTrace(const Workload& workload, const TraceOptions& options);

}  // namespace purlin
