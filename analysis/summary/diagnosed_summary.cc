#include "analysis/summary/diagnosed_summary.h"

#include <algorithm>

#include "analysis/diagnose/diagnosis_message.h"
#include "analysis/summary/summary.h"
#include "base/exceptions.h"
#include "base/utf8.h"

namespace purlin {

bool IsWorthReplaying(const pb::Summary& summary) {
  const auto has_dependencies = [](const pb::RankRow& rank) {
    return rank.has_host_events() || rank.waits().collectives() > 0;
  };
  return std::ranges::count(summary.ranks(), pb::RankRow::UNDER_COUNTERS, &pb::RankRow::timing) ==
             0 &&
         std::ranges::any_of(summary.ranks(), has_dependencies);
}

absl::StatusOr<pb::SourceSummary> SummarizeAndDiagnose(const Workload& workload) {
  ASSIGN_OR_RETURN(pb::SourceSummary source, SummarizeWorkload(workload));
  for (int i = 0; i < source.jobs_size(); ++i) {
    pb::Summary& summary = *source.mutable_jobs(i)->mutable_summary();
    if (!IsWorthReplaying(summary)) continue;
    const absl::Status status = CatchExceptions([&]() -> absl::Status {
      // A job's summary is the same in any bundle.
      Workload alone = {.jobs = {workload.jobs[i]}, .progress = workload.progress};
      alone.jobs[0].name.clear();
      alone.jobs[0].weight = 1;
      Diagnostics diagnostics;
      ASSIGN_OR_RETURN(const std::vector<Diagnosis> found, Diagnose(alone, {}, diagnostics));
      PutDiagnosis(found[0], diagnostics, summary);
      return absl::OkStatus();
    });
    if (!status.ok()) summary.set_diagnosis_error(ToValidUtf8(MessageOf(status)));
  }
  return source;
}

}  // namespace purlin
