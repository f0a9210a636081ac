// How the gateway reaches a worker, in this process or over gRPC.
#pragma once

#include "base/status.h"
#include "proto/query.h"
#include "proto/summary.pb.h"
#include "report/report.h"

namespace purlin {

class WorkerApi {
 public:
  virtual ~WorkerApi() = default;

  // Runs the analysis that `query.command` names (commands/computing_worker.h) on the query's
  // sources, taken together as one workload. Flags of single sources play no part: see
  // Query::ForSource.
  virtual absl::StatusOr<Report> Analyze(const Query& query) = 0;

  // Of `flags`, only --rank plays a part.
  virtual absl::StatusOr<v1::SourceSummary> Summarize(const Source& source, const Flags& flags) = 0;
};

}  // namespace purlin
