#include "commands/job_choice.h"

#include "base/strings.h"
#include "base/times.h"
#include "proto/names.h"

namespace purlin {

absl::StatusOr<int64_t> MomentFlag(const Flags& flags, std::string_view name, int64_t fallback) {
  if (!flags.Has(name)) return fallback;
  const absl::StatusOr<int64_t> moment = ParseMomentOrAge(flags.Text(name));
  return moment.ok() ? moment : WithContext(moment.status(), StrCat("--", name));
}

absl::StatusOr<std::vector<pb::JobRecord>> ChooseJobs(JobDirectory& jobs, const Flags& flags) {
  pb::JobFilter filter;
  filter.set_all_teams(true);
  for (const std::string& text : flags.Texts("label")) {
    ASSIGN_OR_RETURN(*filter.add_labels(), ParseLabel(text));
  }
  ASSIGN_OR_RETURN(const int64_t since, MomentFlag(flags, "since", INT64_MIN));
  ASSIGN_OR_RETURN(const int64_t until, MomentFlag(flags, "until", INT64_MAX));
  ASSIGN_OR_RETURN(std::vector<pb::JobRecord> chosen, jobs.ListJobs(filter));
  std::erase_if(chosen, [&](const pb::JobRecord& job) {
    return job.settings().time() < since || job.settings().time() >= until;
  });
  return chosen;
}

std::string DescribeLabels(const Properties& labels) {
  std::string text;
  for (const pb::Property& label : labels)
    StrAppend(&text, text.empty() ? "" : ", ", label.name(), "=", label.value());
  return text;
}

}  // namespace purlin
