#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <set>

#include "analysis/compare/noise.h"
#include "analysis/fleet/fleet.h"
#include "analysis/fleet/tracks.h"
#include "analysis/fleet/windows.h"
#include "base/statistics.h"
#include "base/times.h"
#include "commands/job_choice.h"
#include "commands/sentences.h"
#include "gateway/fleet_index.h"
#include "proto/names.h"

namespace purlin {
namespace {

constexpr int64_t kShownRows = 20;

struct Open {
  const Series* series = nullptr;
  Regression regression;
  double hours = 0;
  std::vector<std::string> labels;
};

// Series that one kernel, or one other cause, has slowed.
struct SharedCause {
  const std::string* kernel = nullptr;
  std::string_view cause;
  double hours = 0;
  std::vector<double> percents;
  std::map<std::pair<std::string, std::string>, const Open*> series;  // by name and team
};

std::vector<SharedCause> CausesOf(const std::vector<Open>& open) {
  std::map<std::pair<std::string_view, std::string_view>, SharedCause> causes;
  for (const Open& each : open) {
    const Regression& regression = each.regression;
    const std::string* kernel = regression.with_most_kernels ? nullptr : regression.kernel;
    const std::string_view cause = regression.with_most_kernels ? "most kernels" : regression.cause;
    SharedCause& shared =
        causes
            .try_emplace({kernel != nullptr ? std::string_view(*kernel) : cause, cause},
                         SharedCause{kernel, cause})
            .first->second;
    shared.hours += each.hours;
    shared.percents.push_back(regression.percent);
    shared.series.try_emplace({each.series->name, each.series->team}, &each);
  }
  std::vector<SharedCause> sorted;
  sorted.reserve(causes.size());
  for (auto& [key, cause] : causes) sorted.push_back(std::move(cause));
  std::ranges::stable_sort(sorted, std::greater(), &SharedCause::hours);
  return sorted;
}

// Those that changed in at least half of the series.
std::string SharedLabels(const SharedCause& cause) {
  std::map<std::string, size_t> counts;
  std::vector<std::string> order;
  for (const auto& [key, open] : cause.series) {
    for (const std::string& label : open->labels) {
      if (counts[label]++ == 0) order.push_back(label);
    }
  }
  std::erase_if(order, [&](const std::string& label) {
    return 2 * counts[label] < cause.series.size() ||
           (counts[label] == 1 && cause.series.size() > 1);
  });
  std::ranges::stable_sort(order, std::greater(),
                           [&](const std::string& label) { return counts[label]; });
  return ListSome(order, 4);
}

void AddCauses(const std::vector<Open>& open, std::span<const Series> all, Report& report) {
  Table& findings = *report.FindTable("findings");
  Table& table = report.AddTable("causes", "Causes, the costliest first",
                                 {{"Kernel_Name", Style::kName},
                                  {"Cause"},
                                  {"Series_Count"},
                                  {"Change(%)", Style::kChange},
                                  {"GPU_Hours_Lost"},
                                  {"Labels_Changed", Style::kProse},
                                  {"Series", Style::kProse}});
  for (const SharedCause& cause : CausesOf(open)) {
    std::vector<std::string> names;
    names.reserve(cause.series.size());
    for (const auto& [key, each] : cause.series) names.push_back(key.first);
    const std::string labels = SharedLabels(cause);
    const double percent = Median(cause.percents);
    table.rows.push_back({cause.kernel != nullptr ? Cell(*cause.kernel) : Cell(), cause.cause,
                          names.size(), percent, cause.hours, TextOrNull(labels),
                          Join(names, ", ")});
    if (table.rows.size() > 5) continue;
    const std::string subject =
        cause.kernel == nullptr ? StrCat("Time rose by ", Percent(percent), " (", cause.cause, ")")
        : cause.cause == "slower launches"
            ? StrCat(AbbreviatedKernelName(*cause.kernel), " is ", Percent(percent), " slower")
            : StrCat(AbbreviatedKernelName(*cause.kernel), " adds ", Percent(percent), " (",
                     cause.cause, ")");
    const Open& example = *cause.series.begin()->second;
    findings.rows.push_back(
        {StrCat("Cause ", table.rows.size()),
         StrCat(subject, " in ",
                names.size() == 1
                    ? StrCat(names[0], " since job:",
                             example.series->runs[example.regression.first].record->name())
                    : StrCat(names.size(), " series (", ListSome(names, 3), ")"),
                ", at a cost of ", GpuHours(cause.hours), " so far.",
                labels.empty() ? "" : StrCat(" Changed at that point: ", labels, "."))});
  }
  table.hidden = table.rows.size() <= 5;
  table.shown_rows = kShownRows;
  if (all.empty()) {
    findings.rows.push_back({"No series",
                             "No job here has the label `series`. Give it to runs that should be "
                             "alike: purlin push --label series=NAME."});
  } else if (open.empty()) {
    findings.rows.push_back({"Steady", StrCat("No open regression in ", all.size(), " series.")});
  }
  std::vector<std::string> unjudged;
  for (const Series& series : all) {
    if (series.runs.back().incomplete) unjudged.push_back(series.name);
  }
  if (!unjudged.empty()) {
    findings.rows.push_back({"Not judged", StrCat("The latest run of ", ListSome(unjudged, 3),
                                                  " lacks ranks or kernel records.")});
  }
}

void AddOpen(const std::vector<Open>& open, bool several_teams, Report& report) {
  Table& table = report.AddTable("regressions", "Open regressions",
                                 {{"Series"},
                                  {"Team", Style::kPlain, !several_teams},
                                  {"Job"},
                                  {"Kernel_Name", Style::kName},
                                  {"Change(%)", Style::kChange},
                                  {"Job_Change(%)", Style::kChange},
                                  {"Cause"},
                                  {"Slow_Runs"},
                                  {"GPU_Hours_Lost", Style::kPlain, true},
                                  {"Time", Style::kPlain, true},
                                  {"Previous_Job", Style::kPlain, true},
                                  {"Labels_Changed", Style::kProse, true}});
  for (const Open& each : open) {
    const Regression& regression = each.regression;
    const pb::JobRecord& job = *each.series->runs[regression.first].record;
    table.rows.push_back({each.series->name, each.series->team, job.name(),
                          regression.kernel != nullptr ? Cell(*regression.kernel) : Cell(),
                          regression.percent, regression.job_percent, regression.cause,
                          regression.slow_runs, each.hours, FormatMoment(job.settings().time()),
                          each.series->runs[regression.before].record->name(),
                          TextOrNull(Join(each.labels, ", "))});
  }
  table.hidden = open.empty();
  table.shown_rows = kShownRows;
  table.note = "Job is the first slow one. `purlin jobs accept JOB` makes it the new normal.";
}

void AddSeries(std::span<const Series> all, const std::vector<Open>& open, Report& report) {
  std::map<const Series*, int64_t> counts;
  for (const Open& each : open) ++counts[each.series];
  Table& table = report.AddTable("series", "Series",
                                 {{"Series"},
                                  {"Team"},
                                  {"Runs"},
                                  {"Latest_Job"},
                                  {"Latest_Time"},
                                  {"Elapsed(ns)", Style::kNanoseconds},
                                  {"Per_Step"},
                                  {"Open_Regressions"},
                                  {"Windowed"},
                                  {"Incomplete_Runs"}});
  table.hidden = true;
  for (const Series& series : all) {
    const FleetJob& latest = series.runs.back();
    table.rows.push_back({series.name, series.team, series.runs.size(), latest.record->name(),
                          FormatMoment(latest.record->settings().time()),
                          latest.brief->times.elapsed(), latest.brief->by_steps, counts[&series],
                          latest.brief->edges.windowed,
                          std::ranges::count(series.runs, true, &FleetJob::incomplete)});
  }
}

void AddHistory(std::span<const Series> all, const std::vector<Open>& open, Report& report) {
  Table& runs = report.AddTable("history", "Runs",
                                {{"Series", Style::kPlain, true},
                                 {"Team", Style::kPlain, true},
                                 {"Job"},
                                 {"Time"},
                                 {"Elapsed(ns)", Style::kNanoseconds},
                                 {"Per_Step", Style::kPlain, true},
                                 {"GPU"},
                                 {"Ranks"},
                                 {"Accepted"},
                                 {"Labels", Style::kProse},
                                 {"Windowed", Style::kPlain, true},
                                 {"Incomplete", Style::kPlain, true}});
  Table& kernels = report.AddTable(
      "kernel_history", "Regressed kernels, run by run",
      {{"Team"}, {"Kernel_Name", Style::kName}, {"Job"}, {"Per_Launch(ns)", Style::kNanoseconds}});
  kernels.hidden = true;
  for (const Series& series : all) {
    std::set<const std::string*> regressed;
    for (const Open& each : open) {
      if (each.series == &series && regressed.size() < kShownRows)
        regressed.insert(each.regression.kernel);
    }
    std::vector<size_t> every_run(series.runs.size());
    std::iota(every_run.begin(), every_run.end(), 0);
    const Series equal = WithEqualWork(series, every_run);
    if (std::ranges::any_of(series.runs, [](const FleetJob& run) { return run.brief->by_rate(); }))
      runs.note =
          "With windows among the runs, each time is scaled to the work of the latest window.";
    for (const auto& [job, brief, incomplete] : equal.runs) {
      runs.rows.push_back(
          {series.name, series.team, job->name(), FormatMoment(job->settings().time()),
           brief->times.elapsed(), brief->by_steps, TextOrNull(brief->conditions.gpu),
           brief->conditions.world_size, job->accepted(), DescribeLabels(job->settings().labels()),
           brief->edges.windowed, incomplete});
    }
    for (const KernelTrack& track : TracksOf(equal, every_run)) {
      for (size_t i = 0; regressed.contains(track.latest->name) && i < track.runs.size(); ++i) {
        kernels.rows.push_back({series.team, *track.latest->name,
                                series.runs[track.runs[i]].record->name(),
                                std::exp(track.logs[i])});
      }
    }
  }
}

void WarnOfIncompleteRuns(const Series& series, std::vector<std::string>& warnings) {
  std::vector<std::string> lacking;
  std::vector<std::string> lossy;
  for (const FleetJob& run : std::views::reverse(series.runs)) {
    if (run.incomplete)
      (run.brief->lost_records ? lossy : lacking).push_back("job:" + run.record->name());
  }
  const auto not_judged = [&](const std::vector<std::string>& jobs, std::string_view reason) {
    return StrCat("series '", series.name, "': ", ListSome(jobs, 3),
                  jobs.size() == 1 ? " is" : " are", " not judged, since ", reason);
  };
  if (!lossy.empty()) warnings.push_back(not_judged(lossy, "the tracer lost kernel records"));
  if (lacking.empty()) return;
  const Brief& latest = *series.runs.back().brief;
  const bool one_rank =
      latest.missing_ranks > 0 && latest.missing_ranks == latest.conditions.world_size - 1;
  warnings.push_back(
      StrCat(not_judged(lacking, "ranks are missing"),
             one_rank ? "; if only rank 0 is traced, push with --expected-ranks 1" : ""));
}

// When each series, by team and name, was last accepted. --label may leave that job out.
using Acceptances = std::map<std::pair<std::string, std::string>, int64_t>;

absl::StatusOr<Acceptances> AcceptancesHiddenBy(const Flags& flags, JobDirectory& directory) {
  Acceptances times;
  if (!flags.Has("label")) return times;
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> jobs, ChooseJobs(directory, {}));
  for (const pb::JobRecord& job : jobs) {
    const std::optional<std::string> series = FindProperty(job.settings().labels(), kSeriesLabel);
    if (job.accepted() && series) times[{job.team(), *series}] = job.settings().time();
  }
  return times;
}

}  // namespace

absl::StatusOr<Report> ReportRegressions(const Query& query, const QueryContext& context) {
  // A change is found against all the runs before it, however recent the changes asked for.
  ASSIGN_OR_RETURN(JobChoice choice, kJobChoiceFlags.Read(query.flags));
  const int64_t since = choice.since.value_or(INT64_MIN);
  if (!query.flags.Has("between")) choice.since.reset();
  if (query.flags.Has("series")) {
    ASSIGN_OR_RETURN(*choice.labels.Add(),
                     ParseLabel(StrCat(kSeriesLabel, "=", query.flags.Text("series"))));
  }
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> records, ChooseJobs(*context.jobs, choice));
  Report report;
  ASSIGN_OR_RETURN(const std::vector<FleetJob> jobs,
                   context.fleet->Briefs(records, *context.jobs, report.warnings));
  const std::vector<Series> all = SeriesOf(records, jobs);

  ASSIGN_OR_RETURN(const Acceptances accepted, AcceptancesHiddenBy(query.flags, *context.jobs));
  std::vector<Open> open;
  for (const Series& series : all) {
    WarnOfIncompleteRuns(series, report.warnings);
    const auto normal = accepted.find({series.team, series.name});
    const auto time_of = [&](size_t run) { return series.runs[run].record->settings().time(); };
    const auto regressions = context.fleet->RegressionsOf(series);
    for (const Regression& regression : *regressions) {
      if (time_of(regression.first) < since ||
          (normal != accepted.end() && time_of(regression.before) < normal->second))
        continue;
      open.push_back(
          {&series, regression, HoursLost(series, regression), ChangedLabels(series, regression)});
    }
  }
  std::ranges::stable_sort(open, std::greater(), &Open::hours);

  AddFindings(report, "Regressions");
  if (query.flags.Has("between"))
    RETURN_IF_ERROR(AddBetween(all, query.flags.Text("between"), report));
  AddCauses(open, all, report);
  AddOpen(open, !all.empty() && all.front().team != all.back().team, report);
  AddSeries(all, open, report);
  if (query.flags.Has("series")) AddHistory(all, open, report);
  return report;
}

}  // namespace purlin
