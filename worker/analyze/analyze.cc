#include "worker/analyze/analyze.h"

#include "worker/analyze/dispatch_list.h"
#include "worker/analyze/top_kernels.h"

namespace purlin {

absl::StatusOr<Report> Analyze(const Workload& workload, const Flags& flags) {
  ASSIGN_OR_RETURN(const int64_t shown_rows, flags.Int("max-stat-num", 10));
  Diagnostics diagnostics;
  ASSIGN_OR_RETURN(const TopKernels top, FindTopKernels(workload, {}, diagnostics));
  if (top.kernels.empty()) return FailedPrecondition("the source holds no kernel launches");
  Report report;
  AddTopKernelsTable(top, report).shown_rows = shown_rows;
  AddDispatchList(workload, nullptr, top.launches, report).shown_rows = shown_rows;
  diagnostics.AddTo(report);
  return report;
}

}  // namespace purlin
