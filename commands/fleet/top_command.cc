// The command `top`: its flags and its tables.
#include <algorithm>
#include <set>
#include <span>

#include "analysis/fleet/gpu_hours.h"
#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/fleet/lost_hours_tables.h"
#include "commands/job_choice.h"
#include "commands/query_context.h"
#include "commands/sentences.h"

namespace purlin {
namespace {

constexpr int64_t kShownGroups = 20;

struct TopFlags {
  GpuHoursOptions groups;
  bool by_is_given = false;
  bool causes = false;
};

constexpr FlagTable<TopFlags> kTopFlags = {[](FlagSet& flags, TopFlags& options) {
  flags
      .Add("--by", options.groups.by, "WHAT",
           "Group by kernel (the default), family, team, gpu, job, or the name of a label")
      .Given(options.by_is_given);
  flags.AddChoice("--sort", options.groups.order, "WHAT",
                  "Order the groups by these hours (default: all their hours)",
                  {"hours", "recoverable"});
  flags.Add("--causes", options.causes,
            "Show the hours lost to each cause, by the jobs' diagnoses");
}};

void AddFleetTotals(const FleetGpuHours& fleet, const FleetLostHours& lost, bool of_causes,
                    Report& report) {
  const GpuHoursGroup& total = fleet.total;
  const double observed = 100 * total.observed_hours / total.hours;
  std::string text = "No stored job with timings matches.";
  if (total.jobs > 0) {
    text = StrCat(GpuHours(total.hours), " in ", Counted(total.jobs, "job"), ", of which ",
                  Percent(observed), " was observed",
                  observed < 99.995 ? "; the rest is scaled to each job's allocation." : ".");
    if (fleet.unscaled_windows > 0)
      StrAppend(&text, " The true total is higher, since it has only a window of ",
                Counted(fleet.unscaled_windows, "job"), ".");
    StrAppend(&text, " Kernels take ", GpuHours(fleet.kernel_hours));
    if (total.roofline_hours > 0)
      StrAppend(&text, ", and at most ", GpuHours(total.recoverable_hours),
                " could be recovered in those that have counters");
    text += ".";
  }
  std::vector<Row>& findings = AddFindings(report, "The fleet").rows;
  findings.push_back({"Total", text});
  if (lost.diagnosed_jobs > 0 || (of_causes && total.jobs > 0))
    findings.push_back({"Lost", DescribeLostHours(lost)});
  Table& table = report.AddTable("fleet", "Totals",
                                 {{"Jobs"},
                                  {"GPU_Hours"},
                                  {"Kernel_Hours"},
                                  {"Observed(%)"},
                                  {"Recoverable_Hours"},
                                  {"Lost_Hours"},
                                  {"Diagnosed_Hours"},
                                  {"Undiagnosed_Hours"},
                                  {"Diagnosed_Jobs"}});
  table.rows.push_back({total.jobs, total.hours, fleet.kernel_hours, observed,
                        total.recoverable_hours, lost.lost_hours, lost.diagnosed_hours,
                        lost.hours - lost.diagnosed_hours, lost.diagnosed_jobs});
  table.hidden = true;
}

void AddGroups(std::span<const GpuHoursGroup> groups, const std::string& by,
               std::optional<int64_t> limit, Report& report) {
  const bool undiagnosed = std::ranges::none_of(
      groups, [](const GpuHoursGroup& group) { return group.diagnosed_hours > 0; });
  const bool only_diagnosed =
      !undiagnosed && std::ranges::none_of(groups, [](const GpuHoursGroup& group) {
        return group.roofline_hours > 0;
      });
  std::set<std::string_view> teams;
  for (const GpuHoursGroup& group : groups) {
    if (!group.team.empty()) teams.insert(group.team);
  }
  Table& table = report.AddTable("top", "GPU hours by " + by,
                                 {{"Group", by == "kernel" ? Style::kName : Style::kPlain},
                                  {"GPU_Hours"},
                                  {"Percent"},
                                  {"Recoverable_Hours", Style::kPlain, only_diagnosed},
                                  {"Jobs"},
                                  {"Observed(%)"},
                                  {"With_Roofline(%)", Style::kPlain, only_diagnosed},
                                  {"Lost_Hours", Style::kPlain, undiagnosed},
                                  {"Diagnosed(%)", Style::kPlain, undiagnosed},
                                  {"Team", Style::kPlain, teams.size() < 2}});
  if (limit && *limit < std::ssize(groups)) {
    table.total_rows = std::ssize(groups);
    groups = groups.first(*limit);
  }
  for (const GpuHoursGroup& group : groups) {
    table.rows.push_back(
        {TextOrNull(group.name), group.hours, group.percent, group.recoverable_hours, group.jobs,
         100 * group.observed_hours / group.hours, 100 * group.roofline_hours / group.hours,
         group.lost_hours, 100 * group.diagnosed_hours / group.hours, TextOrNull(group.team)});
  }
  table.shown_rows = limit ? kAllRows : kShownGroups;
  std::vector<std::string> notes;
  if (!only_diagnosed)
    notes.emplace_back(
        "Recoverable hours are what the kernels that have counters would save at their roofline: "
        "an upper bound.");
  if (!undiagnosed)
    notes.emplace_back("Lost hours are what the fixes in the jobs' diagnoses would save.");
  table.note = Join(notes, " ");
}

void WarnOfPartialHours(const FleetGpuHours& fleet, const std::string& by, Report& report) {
  const auto warn = [&](std::string_view before, int64_t jobs, std::string_view after = "") {
    if (jobs > 0) report.warnings.push_back(StrCat(before, Counted(jobs, "job"), after));
  };
  warn("only the recorded window is counted, not the longer run around it, in ",
       fleet.unscaled_windows, " without --gpu-hours");
  if (fleet.groups.size() == 1 && fleet.groups[0].name.empty())
    report.warnings.push_back(StrCat("--by ", by, ": none of these jobs has that label"));
  warn("left out for lack of timings: ", fleet.untimed_jobs);
  warn("the hours of missing ranks are not counted, in ", fleet.unscaled_lacking_ranks,
       " without --gpu-hours");
  warn("missing ranks are taken to be like the others, in ", fleet.scaled_lacking_ranks,
       " with --gpu-hours");
  warn("kernels whose records the tracer lost are not counted, in ", fleet.lacking_records);
}

absl::StatusOr<Report> AnswerTop(const Query& query, const QueryContext& context) {
  ASSIGN_OR_RETURN(const TopFlags options, kTopFlags.Read(query.flags));
  if (options.causes && options.by_is_given)
    return InvalidArgument(
        "--causes and --by each choose the groups; to see the causes of some jobs, use --label");
  ASSIGN_OR_RETURN(const PagingOptions paging, kPagingFlags.Read(query.flags));
  ASSIGN_OR_RETURN(const JobChoice choice, kJobChoiceFlags.Read(query.flags));
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> records, ChooseJobs(*context.jobs, choice));
  Report report;
  ASSIGN_OR_RETURN(const std::vector<FleetJob> jobs,
                   context.fleet->EntriesOf(records, *context.jobs, report.warnings));
  const FleetGpuHours fleet = CountGpuHours(jobs, options.groups);
  const FleetLostHours lost = CountLostHours(jobs);
  AddFleetTotals(fleet, lost, options.causes, report);
  if (options.causes) {
    AddCauseHours(lost, paging.limit, report);
  } else {
    AddGroups(fleet.groups, options.groups.by, paging.limit, report);
  }
  WarnOfPartialHours(fleet, options.groups.by, report);
  return report;
}

}  // namespace

Command TopCommand() {
  CommandSpec spec = {.name = "top",
                      .summary = "Where the fleet's GPU hours go, and how many could be recovered",
                      .arguments = CommandSpec::Arguments::kNone,
                      .max_sources = 0,
                      .flags = kTopFlags.specs(),
                      .examples = {"purlin top --since 7d", "purlin top --causes",
                                   "purlin top --by job --sort recoverable",
                                   "purlin top --by user --label partition=mi300"},
                      .needs_server = true};
  return {
      .spec = std::move(spec).With(kJobChoiceFlags.specs()).With(OutputFlags()).With(ServerFlags()),
      .answer = AnswerTop};
}

}  // namespace purlin
