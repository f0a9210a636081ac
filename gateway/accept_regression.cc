#include "gateway/accept_regression.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "analysis/choice/kernel_choice.h"
#include "analysis/fleet/accepted_regressions.h"
#include "commands/sentences.h"
#include "store/acceptances.h"

namespace purlin {
namespace {

using AcceptedList = std::vector<pb::AcceptedRegression>;

// A series and its regressions, with the records that they point into.
struct JudgedSeries {
  std::vector<pb::JobRecord> records;
  Series series;
  std::vector<SeriesRegression> regressions;
};

struct SeriesJudge {
  const TeamJobs& jobs;
  JobDirectory& directory;
  JobIndex& fleet;

  absl::StatusOr<JudgedSeries> Judge(const std::string& name, const Properties& labels = {}) const {
    pb::JobFilter filter;
    SetProperty(*filter.mutable_labels(), kSeriesLabel, name);
    filter.mutable_labels()->MergeFrom(labels);
    JudgedSeries judged;
    ASSIGN_OR_RETURN(judged.records, jobs.Matching(filter));
    std::vector<std::string> warnings;  // `regressions` gives them
    ASSIGN_OR_RETURN(const auto runs, fleet.EntriesOf(judged.records, directory, warnings));
    std::vector<Series> all = SeriesOf(judged.records, runs);
    if (all.empty()) return judged;
    judged.series = std::move(all[0]);
    judged.regressions = fleet.RegressionsOf(judged.series);
    return judged;
  }
};

// Those that stand, accepted already or not, as they would be kept.
absl::StatusOr<AcceptedList> RegressionsToAccept(const pb::AcceptJobRequest::Regression& wanted,
                                                 const SeriesJudge& judge) {
  ASSIGN_OR_RETURN(const StoredJob job, judge.jobs.Find(wanted.job()));
  const auto name = FindProperty(job.record.settings().labels(), kSeriesLabel);
  if (!name) return FailedPrecondition("job '%s' is in no series", wanted.job());
  ASSIGN_OR_RETURN(const JudgedSeries judged, judge.Judge(*name, wanted.labels()));
  AcceptedList all;
  all.reserve(judged.regressions.size());
  for (const SeriesRegression& each : judged.regressions)
    all.push_back(AcceptanceOf(judged.series, each));
  return all;
}

std::string DescribeSubjects(const AcceptedList& all) {
  std::vector<std::string> subjects;
  subjects.reserve(all.size());
  for (const pb::AcceptedRegression& each : all) {
    subjects.push_back(each.kernel().empty()
                           ? each.cause()
                           : StrCat(AbbreviatedKernelName(each.kernel()), " (", each.cause(), ")"));
  }
  return ListSome(subjects, 5);
}

// `kind` is what the errors call the candidates.
absl::StatusOr<pb::AcceptedRegression> PickRegression(
    AcceptedList all, const pb::AcceptJobRequest::Regression& wanted, std::string_view kind) {
  std::erase_if(all, [&](const auto& each) { return each.job() != wanted.job(); });
  if (all.empty()) {
    return NotFound("no %s began with job '%s'; `purlin regressions` lists the first slow jobs",
                    kind, wanted.job());
  }
  const std::string& subject = wanted.subject();
  // A kernel may also be named with the job's total, as when it is launched more often.
  std::vector<std::function<bool(const pb::AcceptedRegression&)>> readings = {
      [&](const auto& each) {
        return each.kernel() == subject && each.cause() == NameOf(RegressionCause::kSlowerLaunches);
      },
      [&](const auto& each) { return each.cause() == subject; }};
  for (auto& fits : ReadingsOfKernelPattern(subject)) {
    readings.emplace_back([fits = std::move(fits)](const auto& each) {
      return !each.kernel().empty() && fits(each.kernel());
    });
  }
  for (const auto& reading : readings) {
    AcceptedList found;
    std::ranges::copy_if(all, std::back_inserter(found), reading);
    if (found.size() == 1) return found[0];
    if (!found.empty())
      return InvalidArgument("'%s' fits more than one %s: %s", subject, kind,
                             DescribeSubjects(found));
  }
  return NotFound("'%s' fits no %s of job '%s', which has: %s", subject, kind, wanted.job(),
                  DescribeSubjects(all));
}

}  // namespace

absl::Status AcceptRegression(const pb::AcceptJobRequest::Regression& wanted, bool accepted,
                              const TeamJobs& jobs, JobDirectory& directory, JobIndex& fleet) {
  if (wanted.subject().empty()) return InvalidArgument("name the regression's kernel or cause");
  const SeriesJudge judge = {jobs, directory, fleet};
  ASSIGN_OR_RETURN(AcceptedList candidates,
                   accepted ? RegressionsToAccept(wanted, judge) : ListAcceptedRegressions(jobs));
  ASSIGN_OR_RETURN(const pb::AcceptedRegression chosen,
                   PickRegression(std::move(candidates), wanted,
                                  accepted ? "regression" : "accepted regression"));
  ASSIGN_OR_RETURN(const JudgedSeries whole, judge.Judge(chosen.series()));
  return ChangeAcceptedRegressions(jobs, chosen.series(), [&](AcceptedList& kept) {
    std::erase_if(kept, [&](const pb::AcceptedRegression& each) {
      // Once the runs before it are gone, there is no regression left for it to cover.
      const bool is_over =
          whole.records.empty() || each.time() < whole.records[0].settings().time();
      return is_over || (each.job() == chosen.job() && each.kernel() == chosen.kernel() &&
                         each.cause() == chosen.cause());
    });
    if (accepted) kept.push_back(chosen);
    MarkStartOfBaseline(whole.series, whole.regressions, kept);
  });
}

}  // namespace purlin
