// The listing `captures`, by which the page follows a request to its job.
#include <chrono>

#include "base/times.h"
#include "gateway/listing_parts.h"
#include "proto/capture_limits.h"
#include "report/row_writer.h"
#include "store/capture_board.h"
#include "store/jobs.h"

namespace purlin {
namespace {

struct CaptureProgress {
  std::string_view state;
  std::string note;
};

bool IsOlderThan(int64_t moment, std::chrono::microseconds age) {
  return moment < NowMicros() - age.count();
}

absl::StatusOr<CaptureProgress> ProgressOf(const pb::CaptureAnswer& answer, const TeamJobs& jobs) {
  if (answer.state() == pb::CaptureAnswer::FAILED) return CaptureProgress{"failed", answer.note()};
  if (answer.state() == pb::CaptureAnswer::RECORDING) {
    return IsOlderThan(answer.heard(), kLongestCaptureSilence)
               ? CaptureProgress{"failed", "the job's agent has stopped answering"}
               : CaptureProgress{"recording", answer.note()};
  }
  const absl::StatusOr<StoredJob> job = jobs.Find(answer.job());
  if (!absl::IsNotFound(job.status())) RETURN_IF_ERROR(job.status());
  if (job.ok() && job->record.has_revision()) return CaptureProgress{"done"};
  if (job.ok() && !job->record.error().empty())
    return CaptureProgress{"failed", MessageOf(MergeFailure(job->record))};
  return CaptureProgress{
      "recorded",
      "its job is not stored yet; `purlin agent status` on its nodes shows where its traces are"};
}

}  // namespace

absl::StatusOr<Report> ListCaptures(const ListingContext& listing) {
  const TeamJobs jobs(*listing.parts.store.catalogue, listing.caller.team);
  ASSIGN_OR_RETURN(const std::vector<pb::CaptureRequest> requests,
                   CaptureBoard(jobs.catalogue(), jobs.team(), NowMicros()).List());
  Report report;
  Table& table = report.AddTable("captures", "Requests for captures, newest first",
                                 {{"Request", Style::kPlain, true},
                                  {"Team", Style::kPlain, true},
                                  {"Id"},
                                  {"Asked"},
                                  {"Run"},
                                  {"User"},
                                  {"State"},
                                  {"Job"},
                                  {"Note", Style::kProse}});
  for (const pb::CaptureRequest& request : requests) {
    const auto add = [&](const pb::CaptureAnswer& answer, const CaptureProgress& progress) {
      table.rows.push_back({request.id(), jobs.team(), request.scheduler_id(),
                            FormatMoment(request.created()), TextOrNull(NameOfRun(answer)),
                            TextOrNull(UserOfRun(answer)), progress.state, TextOrNull(answer.job()),
                            TextOrNull(progress.note)});
    };
    for (const pb::CaptureAnswer& answer : request.answers()) {
      ASSIGN_OR_RETURN(const CaptureProgress progress, ProgressOf(answer, jobs));
      add(answer, progress);
    }
    if (!request.answers().empty()) continue;
    add({}, IsOlderThan(request.created(), kFirstAnswerTime)
                ? CaptureProgress{"failed", DescribeUntakenRequest(request)}
                : CaptureProgress{"asked", "waiting for an agent that has this job"});
  }
  return report;
}

}  // namespace purlin
