// Runs the analysis of a command on shards that are at hand, whether local or stored.
#pragma once

#include <functional>
#include <string_view>

#include "commands/worker_api.h"
#include "proto/query.h"
#include "report/report.h"
#include "shard/workload.h"

namespace purlin {

// Applies --rank before the analysis, and --offset and --limit after it.
absl::StatusOr<Report> RunAnalysis(std::string_view name, Workload workload, const Flags& flags);

// Keeps the job that --member names, and the rank that --rank names in every job that has it.
absl::Status SelectRank(const Flags& flags, Workload& workload);

// A worker that computes every answer from the shards that `load` finds for a source.
class ComputingWorker : public WorkerApi {
 public:
  using Load = std::function<absl::StatusOr<Workload>(const Source&)>;
  explicit ComputingWorker(Load load) : load_(std::move(load)) {}

  absl::StatusOr<Report> Analyze(const Query& query) override;
  absl::StatusOr<v1::SourceSummary> Summarize(const Source& source, const Flags& flags) override;

 private:
  Load load_;
};

}  // namespace purlin
