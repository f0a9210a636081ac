// AnalyzeTrace (trace_analysis.h) in two halves, for a scan that does more with each rank.
#pragma once

#include <functional>
#include <vector>

#include "analysis/operators/rank_operators.h"
#include "analysis/trace/trace_analysis.h"

namespace purlin {

// It does not point into the rank.
struct RankTrace {
  static absl::StatusOr<RankTrace> Of(const JobShards& job, const Rank& rank,
                                      const TraceOptions& options);
  // For a caller that finds `operators` itself. `beside` runs on another core, if one is idle.
  static absl::StatusOr<RankTrace> WithoutOperators(const JobShards& job, const Rank& rank,
                                                    const Activity& activity,
                                                    const TraceOptions& options,
                                                    const std::function<absl::Status()>& beside);

  RankOperators operators;
  SpanTree calls;
  RangeTotals ranges;
  StepsOfRank steps;
  std::vector<RankCollectives> collectives;
  Skips skips;
  SpanTree modules;
  CallStackTotals call_stacks;
  IdleCauses idle;
  std::vector<MemoryPeak> memory;
};

class TraceMerger {
 public:
  // For the scan to fill.
  Diagnostics& diagnostics() { return trace_.diagnostics; }
  // For each rank of the workload, in order.
  absl::Status Add(const JobShards& job, RankTrace part);
  absl::StatusOr<TraceAnalysis> Finish(const Workload& workload, const TraceOptions& options) &&;

 private:
  TraceAnalysis trace_;
  OperatorProfiler profiler_;
  SpanTree calls_;
  SpanTree modules_;
  CallStackTotals call_stacks_;
  RangeTotals ranges_;
  StepMerger steps_;
  CollectiveMatcher matcher_;
};

}  // namespace purlin
