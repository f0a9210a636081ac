#include "analysis/summary/job_joiner.h"

#include <utility>

#include "analysis/diagnose/diagnosis_message.h"
#include "analysis/summary/diagnosed_summary.h"
#include "analysis/trace/shape_efficiency.h"
#include "base/cancellation.h"
#include "base/exceptions.h"
#include "base/utf8.h"

namespace purlin {

JobJoiner::JobJoiner(const JobShards& job, bool diagnoses, Progress* progress)
    : job_(job), diagnoses_(diagnoses), progress_(progress) {
  if (diagnoses)
    diagnosis_ = std::make_unique<OpenDiagnosis>(OpenDiagnosis{JobDiagnoser(OutlineOf(job))});
}

absl::Status JobJoiner::AddRank(RankTies ties) {
  if (diagnosis_ != nullptr &&
      !(ties.to_diagnose &&
        CatchExceptions([&] { return AddToDiagnosis(*std::move(ties.to_diagnose)); }).ok())) {
    diagnosis_.reset();
  }
  return meter_.Add(RankCalls::Of(std::move(ties.calls), job_.ranks.size()));
}

absl::Status JobJoiner::AddRange(const RangeSummary& range) {
  merger_.Add(range.timed);
  merger_.Add(range.untimed);
  return absl::OkStatus();
}

absl::Status JobJoiner::AddToDiagnosis(RankToDiagnose part) {
  for (const pb::Skip& skip : part.skips) diagnosis_->diagnostics.Add({}, skip);
  RETURN_IF_ERROR(diagnosis_->diagnoser.Add(std::move(part.diagnosed)));
  return diagnosis_->profiler.Add({.modelled = std::move(part.modelled)});
}

absl::StatusOr<pb::Summary> JobJoiner::Finish() && {
  pb::Summary summary = std::exchange(merger_, {}).Finish(job_.expected_ranks);
  RETURN_IF_ERROR(std::exchange(meter_, {}).Finish(summary));
  if (!diagnoses_ || !IsWorthReplaying(summary)) return summary;
  const absl::Status status = CatchExceptions([&] {
    return diagnosis_ != nullptr ? DiagnoseFromParts(summary) : DiagnoseFromShards(summary);
  });
  if (WasStopped(status)) return status;
  if (!status.ok()) summary.set_diagnosis_error(ToValidUtf8(MessageOf(status)));
  return summary;
}

absl::Status JobJoiner::DiagnoseFromParts(pb::Summary& summary) {
  const std::unique_ptr<OpenDiagnosis> open = std::move(diagnosis_);
  WarnOfRanks(summary, "", job_.one_rank_chosen, open->diagnostics);
  ASSIGN_OR_RETURN(const OperatorProfile profile, std::move(open->profiler).Finish());
  ASSIGN_OR_RETURN(
      const Diagnosis found,
      std::move(open->diagnoser).Finish(RateShapes(profile, /*simulate=*/true), open->diagnostics));
  PutDiagnosis(found, open->diagnostics, summary);
  return absl::OkStatus();
}

absl::Status JobJoiner::DiagnoseFromShards(pb::Summary& summary) const {
  Workload alone = {.jobs = {job_}, .progress = progress_};
  alone.jobs[0].name.clear();
  alone.jobs[0].weight = 1;
  Diagnostics diagnostics;
  ASSIGN_OR_RETURN(const std::vector<Diagnosis> found, Diagnose(alone, {}, diagnostics));
  PutDiagnosis(found[0], diagnostics, summary);
  return absl::OkStatus();
}

}  // namespace purlin
