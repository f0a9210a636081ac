#include "commands/fleet/regression_tables.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>

#include "analysis/fleet/label_comparison.h"
#include "base/times.h"
#include "commands/label_cells.h"
#include "commands/sentences.h"
#include "proto/names.h"

namespace purlin {
namespace {

constexpr int64_t kShownRegressions = 20;
constexpr size_t kCausesInFindings = 5;

bool HasOneTeam(std::span<const Series> all) {
  return all.empty() || all.front().team == all.back().team;
}

Cell KernelOrNull(const std::string* kernel) { return kernel != nullptr ? Cell(*kernel) : Cell(); }

// "rocm: 7.0 → 7.1"
std::vector<std::string> DescribeChanges(std::span<const LabelChange> labels) {
  std::vector<std::string> texts;
  for (const auto& [name, before, after] : labels)
    texts.push_back(StrCat(name, ": ", before, " → ", after));
  return texts;
}

// Two teams may each have a series of one name.
std::string NameOfSeries(const Series& series, std::span<const Series> all) {
  return HasOneTeam(all) ? series.name : StrCat(series.name, " of team ", series.team);
}

std::string QuotedSeries(const Series& series, std::span<const Series> all) {
  return StrCat("series '", series.name, "'", HasOneTeam(all) ? "" : " of team " + series.team);
}

std::vector<std::string> NamesOfSeries(std::span<const Series* const> some,
                                       std::span<const Series> all) {
  std::vector<std::string> names;
  names.reserve(some.size());
  for (const Series* series : some) names.push_back(NameOfSeries(*series, all));
  return names;
}

// {"rocm":["7.0","7.1"]}
std::string ChangesAsJson(std::span<const LabelChange> labels) {
  std::string text;
  JsonWriter json(text, JsonWriter::Spacing::kNone);
  json.StartObject();
  for (const auto& [name, before, after] : labels)
    json.Key(name).StartArray().Text(before).Text(after).EndArray();
  json.EndObject();
  return text;
}

std::string DescribeSharedCause(const SharedCause& cause, std::span<const std::string> series,
                                const std::string& labels) {
  const std::string percent = Percent(cause.percent);
  const std::string subject =
      cause.kernel == nullptr ? StrCat("Time rose by ", percent, " (", NameOf(cause.cause), ")")
      : cause.cause == RegressionCause::kSlowerLaunches
          ? StrCat(AbbreviatedKernelName(*cause.kernel), " is ", percent, " slower")
          : StrCat(AbbreviatedKernelName(*cause.kernel), " adds ", percent, " (",
                   NameOf(cause.cause), ")");
  return StrCat(subject, " in ",
                series.size() == 1 ? StrCat(series[0], " since job:", cause.first_slow_job)
                                   : StrCat(series.size(), " series (", ListSome(series, 3), ")"),
                ", at a cost of ", GpuHours(cause.gpu_hours_lost), " so far.",
                labels.empty() ? "" : StrCat(" Changed at that point: ", labels, "."));
}

void AddCauses(const OpenRegressions& open, std::span<const Series> all, Table& findings,
               Report& report) {
  Table& table = report.AddTable("causes", "Causes, the costliest first",
                                 {{"Kernel_Name", Style::kName},
                                  {"Cause"},
                                  {"Series_Count"},
                                  {"Change(%)", Style::kChange},
                                  {"GPU_Hours_Lost"},
                                  {"Labels_Changed", Style::kProse},
                                  {"Series", Style::kProse}});
  for (const SharedCause& cause : open.causes) {
    const std::string labels = ListSome(DescribeChanges(cause.labels), 4);
    const std::vector<std::string> series = NamesOfSeries(cause.series, all);
    table.rows.push_back({KernelOrNull(cause.kernel), NameOf(cause.cause), cause.series.size(),
                          cause.percent, cause.gpu_hours_lost, TextOrNull(labels),
                          Join(series, ", ")});
    if (table.rows.size() <= kCausesInFindings)
      findings.rows.push_back(
          {StrCat("Cause ", table.rows.size()), DescribeSharedCause(cause, series, labels)});
  }
  table.hidden = open.causes.size() <= kCausesInFindings;
  table.shown_rows = kShownRegressions;
}

void AddStateOfSeries(const OpenRegressions& open, std::span<const Series> all, bool some_runs,
                      Table& findings) {
  if (all.empty()) {
    findings.rows.push_back({"No series",
                             "No job here has the label `series`. Give it to runs that should be "
                             "alike: purlin push --label series=NAME."});
  } else if (!open.earlier.empty()) {
    findings.rows.push_back(
        {"Still open",
         StrCat(Counted(std::ssize(open.earlier), "regression"), " began before that time, and ",
                open.earlier.size() == 1 ? "is" : "are", " still open.")});
  } else if (open.regressions.empty()) {
    findings.rows.push_back(
        {"Steady", StrCat("No open regression in ", all.size(), " series",
                          some_runs ? ", among the runs that have the given labels." : ".")});
  }
  std::vector<std::string> unjudged;
  for (const Series& series : all) {
    if (series.runs.back().incomplete) unjudged.push_back(NameOfSeries(series, all));
  }
  if (!unjudged.empty()) {
    findings.rows.push_back({"Not judged", StrCat("The latest run of ", ListSome(unjudged, 3),
                                                  " lacks ranks or kernel records.")});
  }
}

Table& AddRegressions(std::string id, std::string title,
                      std::span<const OpenRegression> regressions, bool one_team, Report& report) {
  Table& table = report.AddTable(std::move(id), std::move(title),
                                 {{"Series"},
                                  {"Team", Style::kPlain, one_team},
                                  {"Job"},
                                  {"Kernel_Name", Style::kName},
                                  {"Change(%)", Style::kChange},
                                  {"Job_Change(%)", Style::kChange},
                                  {"Cause"},
                                  {"Slow_Runs"},
                                  {"GPU_Hours_Lost", Style::kPlain, true},
                                  {"Time", Style::kPlain, true},
                                  {"Previous_Job", Style::kPlain, true},
                                  {"Labels_Changed", Style::kProse, true},
                                  {"Labels_Changed_JSON", Style::kPlain, true}});
  for (const OpenRegression& each : regressions) {
    const Series& series = *each.series;
    table.rows.push_back(
        {series.name, series.team, series.runs[each.first].record->name(),
         KernelOrNull(each.kernel), each.percent, each.job_percent, NameOf(each.cause),
         each.slow_runs, each.gpu_hours_lost, FormatMoment(series.time(each.first)),
         series.runs[each.before].record->name(),
         TextOrNull(Join(DescribeChanges(each.labels), ", ")), ChangesAsJson(each.labels)});
  }
  table.hidden = regressions.empty();
  table.shown_rows = kShownRegressions;
  return table;
}

void AddSeries(std::span<const Series> all, const OpenRegressions& open, Report& report) {
  std::map<const Series*, int64_t> counts;
  for (const OpenRegression& each : open.regressions) ++counts[each.series];
  for (const OpenRegression& each : open.earlier) ++counts[each.series];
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
                          latest.entry->times.elapsed(), latest.entry->by_steps, counts[&series],
                          latest.entry->edges.windowed,
                          std::ranges::count(series.runs, true, &FleetJob::incomplete)});
  }
}

void WarnOfRunsNotJudged(const Series& series, const std::string& name,
                         std::vector<std::string>& warnings) {
  std::vector<std::string> lacking;
  std::vector<std::string> lossy;
  for (const FleetJob& run : std::views::reverse(series.runs)) {
    if (run.incomplete)
      (run.entry->lost_records ? lossy : lacking).push_back("job:" + run.record->name());
  }
  const auto not_judged = [&](const std::vector<std::string>& jobs, std::string_view reason) {
    return StrCat(name, ": ", ListSome(jobs, 3), jobs.size() == 1 ? " is" : " are",
                  " not judged, since ", reason);
  };
  if (!lossy.empty()) warnings.push_back(not_judged(lossy, "the tracer lost kernel records"));
  if (lacking.empty()) return;
  const JobIndexEntry& latest = *series.runs.back().entry;
  const bool one_rank =
      latest.missing_ranks > 0 && latest.missing_ranks == latest.conditions.world_size - 1;
  warnings.push_back(
      StrCat(not_judged(lacking, "ranks are missing"),
             one_rank ? "; if only rank 0 is traced, push with --expected-ranks 1" : ""));
}

}  // namespace

absl::Status AddBetween(std::span<const Series> all, const std::string& pair, Table& findings,
                        Report& report) {
  // A value may hold a comma, so the second label is found by its name if it can be.
  size_t comma = pair.find(StrCat(",", pair.substr(0, pair.find('=')), "="));
  if (comma == std::string::npos) comma = pair.find(',');
  if (comma == std::string::npos)
    return InvalidArgument("--between takes LABEL=OLD,LABEL=NEW, not '%s'", pair);
  LabelComparisonOptions options;
  ASSIGN_OR_RETURN(options.old_label, ParseLabel(pair.substr(0, comma)));
  ASSIGN_OR_RETURN(options.new_label, ParseLabel(pair.substr(comma + 1)));
  std::vector<LabelComparison> results;
  for (const Series& series : all) {
    const LabelComparison& each = results.emplace_back(CompareLabels(series, options));
    if (each.old_gpu != each.new_gpu && !each.old_gpu.empty() && !each.new_gpu.empty())
      report.warnings.push_back(StrCat(QuotedSeries(series, all), " also moved from ", each.old_gpu,
                                       " to ", each.new_gpu));
  }
  std::ranges::stable_sort(results, {}, [](const LabelComparison& each) {
    return std::pair(each.verdict, -std::fmax(std::abs(each.percent), 0));
  });

  Table& table = report.AddTable(
      "between", StrCat("From ", pair.substr(0, comma), " to ", pair.substr(comma + 1)),
      {{"Series"},
       {"Team", Style::kPlain, HasOneTeam(all)},
       {"Verdict"},
       {"Change(%)", Style::kChange},
       {"Runs_Before"},
       {"Runs_After"},
       {"Kernel_Name", Style::kName},
       {"Kernel_Change(%)", Style::kChange},
       {"Judged_By"},
       {"Elapsed_Change(%)", Style::kChange, true}});
  table.note =
      "Where only kernels changed beyond noise, Change(%) is what they add to the job's time.";
  // In the order of the enumerations.
  constexpr std::array kVerdicts = {"slower", "faster", "within noise", "too few runs", "not run"};
  constexpr std::array kBases = {"", "elapsed time", "kernels"};
  std::array<int64_t, kVerdicts.size()> counts{};
  for (const LabelComparison& each : results) {
    const auto verdict = static_cast<size_t>(each.verdict);
    ++counts[verdict];
    table.rows.push_back({each.series->name, each.series->team, kVerdicts[verdict], each.percent,
                          each.runs_before, each.runs_after, KernelOrNull(each.kernel),
                          each.kernel_percent, TextOrNull(kBases[static_cast<size_t>(each.basis)]),
                          each.elapsed_percent});
  }
  std::string text = StrCat("Of ", all.size(), " series:");
  for (size_t i = 0; i < counts.size(); ++i)
    StrAppend(&text, i == 0 ? " " : ", ", counts[i], " ", kVerdicts[i]);
  findings.rows.push_back({"Between", text + "."});
  return absl::OkStatus();
}

void AddRegressionTables(std::span<const Series> all, const OpenRegressions& open, bool some_runs,
                         Table& findings, Report& report) {
  AddCauses(open, all, findings, report);
  AddStateOfSeries(open, all, some_runs, findings);
  AddRegressions("regressions", "Open regressions", open.regressions, HasOneTeam(all), report)
      .note =
      "Job is the first slow one. `purlin jobs accept JOB --only KERNEL` accepts one regression, "
      "and `purlin jobs accept JOB` all up to that job.";
  AddRegressions("earlier_regressions", "Open regressions that began earlier", open.earlier,
                 HasOneTeam(all), report);
  AddSeries(all, open, report);
}

void AddAcceptances(std::span<const Series> all, const OpenRegressions& open,
                    const AcceptedJobs& jobs, bool shown, Report& report) {
  Table& table = report.AddTable("accepted", "Accepted",
                                 {{"Series"},
                                  {"Team", Style::kPlain, HasOneTeam(all)},
                                  {"Job"},
                                  {"Kernel_Name", Style::kName},
                                  {"Change(%)", Style::kChange},
                                  {"Cause"},
                                  {"Whole_Job"}});
  for (const OpenRegression& each : open.accepted) {
    const pb::AcceptedRegression& accepted = *each.acceptance;
    table.rows.push_back({accepted.series(), accepted.team(), accepted.job(),
                          TextOrNull(accepted.kernel()), each.percent, accepted.cause(), false});
  }
  for (const Series& series : all) {
    const auto job = jobs.find({series.team, series.name});
    if (job != jobs.end())
      table.rows.push_back({series.name, series.team, job->second->name(), {}, {}, {}, true});
  }
  table.hidden = !shown || table.rows.empty();
}

void AddHistory(std::span<const Series> all, const OpenRegressions& open, Report& report) {
  Table& runs = report.AddTable("history", "Runs",
                                {{"Series", Style::kPlain, true},
                                 {"Team", Style::kPlain, HasOneTeam(all)},
                                 {"Job"},
                                 {"Time"},
                                 {"Elapsed(ns)", Style::kNanoseconds},
                                 {"Per_Step", Style::kPlain, true},
                                 {"GPU"},
                                 {"Ranks"},
                                 {"Accepted"},
                                 {"Labels", Style::kProse},
                                 {"Windowed", Style::kPlain, true},
                                 {"Incomplete", Style::kPlain, true},
                                 {"Labels_JSON", Style::kPlain, true}});
  Table& kernels = report.AddTable(
      "kernel_history", "Regressed kernels, run by run",
      {{"Team"}, {"Kernel_Name", Style::kName}, {"Job"}, {"Per_Launch(ns)", Style::kNanoseconds}});
  kernels.hidden = true;
  for (const Series& series : all) {
    const SeriesHistory history = HistoryOf(series, open);
    if (std::ranges::any_of(series.runs, [](const FleetJob& run) { return run.entry->by_rate(); }))
      runs.note =
          "With windows among the runs, each time is scaled to the work of the latest window.";
    for (const auto& [job, entry, incomplete] : history.scaled.runs) {
      runs.rows.push_back(
          {series.name, series.team, job->name(), FormatMoment(job->settings().time()),
           entry->times.elapsed(), entry->by_steps, TextOrNull(entry->conditions.gpu),
           entry->conditions.world_size, job->accepted(), DescribeLabels(job->settings().labels()),
           entry->edges.windowed, incomplete, LabelsAsJson(job->settings().labels())});
    }
    for (const auto& [kernel, run, per_launch_ns] : history.kernels)
      kernels.rows.push_back(
          {series.team, *kernel, series.runs[run].record->name(), per_launch_ns});
  }
}

void WarnOfIncompleteRuns(std::span<const Series> all, std::vector<std::string>& warnings) {
  for (const Series& series : all) WarnOfRunsNotJudged(series, QuotedSeries(series, all), warnings);
}

}  // namespace purlin
