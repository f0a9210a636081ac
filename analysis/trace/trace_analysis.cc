#include "analysis/trace/trace_analysis.h"

#include <utility>

#include "analysis/merge/spread_scan.h"
#include "analysis/trace/trace_merger.h"

namespace purlin {
namespace {

struct TraceScan {
  static constexpr std::string_view kName = "trace";
  using Part = RankTrace;

  absl::StatusOr<Part> Reduce(const JobShards& job, const Rank& rank) const {
    return RankTrace::Of(job, rank, options);
  }

  TraceOptions options;
};

}  // namespace

absl::StatusOr<TraceAnalysis> AnalyzeTrace(const Workload& workload, const TraceOptions& options) {
  TraceMerger merger;
  const auto merge = [&](const ScanPiece& piece, RankTrace part) {
    return merger.Add(*piece.job, std::move(part));
  };
  RETURN_IF_ERROR(SpreadScan(workload, &merger.diagnostics(), TraceScan{options}, merge));
  return std::move(merger).Finish(workload, options);
}

}  // namespace purlin
