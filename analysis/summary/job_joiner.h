// The second half of summarising a job: its ranges (fold_ranges.h) are joined in order.
//
//   JobJoiner joiner(job, /*diagnoses=*/true);
//   RETURN_IF_ERROR(FoldRanges(OutlineOf(job), job.ranks, true, joiner).status());
//   ASSIGN_OR_RETURN(const pb::Summary summary, std::move(joiner).Finish());
#pragma once

#include <memory>

#include "analysis/summary/fold_ranges.h"
#include "analysis/waits/wait_meter.h"

namespace purlin {

class JobJoiner : public RangeSink {
 public:
  // The job must outlive it. Its shards are opened only for a diagnosis that some rank has no part
  // of.
  JobJoiner(const JobShards& job, bool diagnoses, Progress* progress = nullptr);

  absl::Status AddRank(RankTies ties) override;
  absl::Status AddRange(const RangeSummary& range) override;
  // If the diagnosis fails, the summary says why, and is whole otherwise.
  absl::StatusOr<pb::Summary> Finish() &&;

 private:
  struct OpenDiagnosis {
    JobDiagnoser diagnoser;
    OperatorProfiler profiler;
    Diagnostics diagnostics;
  };

  absl::Status AddToDiagnosis(RankToDiagnose part);
  absl::Status DiagnoseFromParts(pb::Summary& summary);
  absl::Status DiagnoseFromShards(pb::Summary& summary) const;

  const JobShards& job_;
  const bool diagnoses_;
  Progress* const progress_;
  SummaryMerger merger_;
  WaitMeter meter_;
  std::unique_ptr<OpenDiagnosis> diagnosis_;  // null once a rank's part is lacking
};

}  // namespace purlin
