#include "commands/job_choice.h"

#include "base/times.h"
#include "proto/job_filters.h"
#include "proto/names.h"

namespace purlin {
namespace {

void BindJobChoice(FlagSet& flags, JobChoice& choice) {
  const auto add_label = [&choice](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(*choice.labels.Add(), ParseLabel(text));
    return absl::OkStatus();
  };
  const auto set_moment = [](std::optional<int64_t>& moment) {
    return [&moment](const std::string& text) -> absl::Status {
      ASSIGN_OR_RETURN(moment, ParseMomentOrAge(text));
      return absl::OkStatus();
    };
  };
  flags.AddParsed("--label", "NAME=VALUE", "Only jobs with this label", add_label).Repeated();
  flags.AddParsed("--since", "TIME", "Only jobs from this time on: a date, or an age such as 30d",
                  set_moment(choice.since));
  flags.AddParsed("--until", "TIME", "Only jobs before this time", set_moment(choice.until));
}

}  // namespace

const FlagTable<JobChoice> kJobChoiceFlags = {BindJobChoice};

absl::StatusOr<std::vector<pb::JobRecord>> ChooseJobs(JobDirectory& jobs, const JobChoice& choice) {
  pb::JobFilter filter = JobsOfAllTeams();
  *filter.mutable_labels() = choice.labels;
  ASSIGN_OR_RETURN(std::vector<pb::JobRecord> chosen, jobs.ListJobs(filter));
  std::erase_if(chosen, [&](const pb::JobRecord& job) {
    const int64_t time = job.settings().time();
    return time < choice.since.value_or(INT64_MIN) || time >= choice.until.value_or(INT64_MAX);
  });
  return chosen;
}

}  // namespace purlin
