#include "commands/fleet/lost_hours_tables.h"

#include <algorithm>

#include "base/strings.h"
#include "commands/sentences.h"

namespace purlin {

std::string DescribeLostHours(const FleetLostHours& fleet) {
  if (fleet.diagnosed_jobs == 0) {
    return "Unknown, since none of these jobs has a diagnosis. That needs a trace with kernels and "
           "host calls, and no counters.";
  }
  std::string text =
      StrCat("Removing all causes at once would save ", GpuHours(fleet.lost_hours), ", or ",
             Percent(100 * fleet.lost_hours / fleet.diagnosed_hours), " of the hours in ",
             Counted(fleet.diagnosed_jobs, "diagnosed job"), ".");
  if (fleet.undiagnosed_jobs > 0) {
    StrAppend(&text, " Nothing is known of the ", GpuHours(fleet.hours - fleet.diagnosed_hours),
              " in ", Counted(fleet.undiagnosed_jobs, "job"), " without a diagnosis.");
  }
  return text;
}

void AddCauseHours(const FleetLostHours& fleet, std::optional<int64_t> limit, Report& report) {
  const bool one_team = std::ranges::all_of(fleet.causes, [&](const CauseHours& cause) {
    return cause.worst_job->team() == fleet.causes[0].worst_job->team();
  });
  Table& table = report.AddTable("top", "GPU hours lost to each cause",
                                 {{"Group"},
                                  {"GPU_Hours"},
                                  {"Percent"},
                                  {"Recoverable_Hours", Style::kPlain, true},
                                  {"Jobs"},
                                  {"Observed(%)", Style::kPlain, true},
                                  {"Worst_Job"},
                                  {"Worst_Job_Team", Style::kPlain, one_team},
                                  {"Worst_Job_Hours"}});
  for (const CauseHours& cause : fleet.causes) {
    table.rows.push_back({kStepCauseNames[static_cast<size_t>(cause.cause)], cause.hours,
                          100 * cause.hours / fleet.diagnosed_hours, cause.hours, cause.jobs,
                          100 * cause.observed_hours / cause.hours, cause.worst_job->name(),
                          cause.worst_job->team(), cause.worst_job_hours});
  }
  if (limit && *limit < std::ssize(table.rows)) {
    table.total_rows = std::ssize(table.rows);
    table.rows.resize(*limit);
  }
  table.hidden = table.rows.empty();
  table.note =
      "The rows do not add: two fixes can win the same time. Percent is of the diagnosed jobs' "
      "hours.";
  if (fleet.jobs_without_steps > 0) {
    report.warnings.push_back(StrCat("start-up counts like any other time, in ",
                                     Counted(fleet.jobs_without_steps, "job"), " without steps"));
  }
  if (fleet.jobs_with_unseen_ranks > 0) {
    report.warnings.push_back(
        StrCat("waiting for ranks that were not recorded counts as communication, in ",
               Counted(fleet.jobs_with_unseen_ranks, "job")));
  }
}

}  // namespace purlin
