// A trace's analysis and its diagnosis, from one reading of the ranks.
#pragma once

#include <vector>

#include "analysis/diagnose/diagnosis.h"
#include "analysis/trace/trace_analysis.h"

namespace purlin {

struct DiagnosedTrace {
  TraceAnalysis trace;
  std::vector<Diagnosis> jobs;  // those with times. They have shape_gain_ns.
};

// `phases` is as in DiagnosisOptions.
absl::StatusOr<DiagnosedTrace> DiagnoseTrace(const Workload& workload, const TraceOptions& options,
                                             bool phases = false);

}  // namespace purlin
