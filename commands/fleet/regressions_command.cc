// The command `regressions`.
#include <algorithm>

#include "analysis/fleet/open_regressions.h"
#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/fleet/regression_tables.h"
#include "commands/job_choice.h"
#include "commands/query_context.h"
#include "commands/sentences.h"
#include "proto/names.h"

namespace purlin {
namespace {

struct RegressionsOptions {
  std::optional<std::string> between;
  std::optional<std::string> series;
};

constexpr FlagTable<RegressionsOptions> kRegressionsFlags = {
    [](FlagSet& flags, RegressionsOptions& options) {
      flags.Add("--between", options.between, "K=OLD,K=NEW",
                "Judge every series across a change of one label");
      flags.Add("--series", options.series, "NAME", "Only this series, with all its runs");
    }};

absl::StatusOr<Report> AnswerRegressions(const Query& query, const QueryContext& context) {
  ASSIGN_OR_RETURN(const RegressionsOptions flags, kRegressionsFlags.Read(query.flags));
  ASSIGN_OR_RETURN(JobChoice choice, kJobChoiceFlags.Read(query.flags));
  // --label may leave a series' accepted job out.
  std::vector<pb::JobRecord> unfiltered;
  const bool some_runs = !choice.labels.empty();
  if (some_runs) {
    ASSIGN_OR_RETURN(unfiltered, ChooseJobs(*context.jobs, {}));
  }
  const OpenRegressionOptions options = {
      .since = choice.since.value_or(INT64_MIN),
      .accepted = LastAcceptedJobs(unfiltered),
      .find = [&](const Series& series) { return context.fleet->RegressionsOf(series); }};
  // A change is found against all the runs before it, however recent the changes asked for.
  choice.since.reset();
  if (flags.series) {
    ASSIGN_OR_RETURN(*choice.labels.Add(), ParseLabel(StrCat(kSeriesLabel, "=", *flags.series)));
  }
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> records, ChooseJobs(*context.jobs, choice));
  Report report;
  ASSIGN_OR_RETURN(const std::vector<FleetJob> jobs,
                   context.fleet->EntriesOf(records, *context.jobs, report.warnings));
  const std::vector<Series> all = SeriesOf(records, jobs);
  const OpenRegressions open = CollectOpenRegressions(all, options);

  WarnOfIncompleteRuns(all, report.warnings);
  Table& findings = AddFindings(report, "Regressions");
  if (flags.between) {
    const auto recent = std::ranges::partition_point(
        jobs, [&](const FleetJob& job) { return job.record->settings().time() < options.since; });
    RETURN_IF_ERROR(
        AddBetween(SeriesOf(records, {recent, jobs.end()}), *flags.between, findings, report));
  }
  AddRegressionTables(all, open, some_runs, findings, report);
  AddAcceptances(all, open, some_runs ? options.accepted : LastAcceptedJobs(records),
                 flags.series.has_value(), report);
  if (flags.series) AddHistory(all, open, report);
  return report;
}

}  // namespace

Command RegressionsCommand() {
  CommandSpec spec = {
      .name = "regressions",
      .summary =
          "What has become slower in each series of stored jobs, since when and at what cost",
      .arguments = CommandSpec::Arguments::kNone,
      .max_sources = 0,
      .flags = kRegressionsFlags.specs(),
      .examples = {"purlin regressions --since 30d",
                   "purlin regressions --between rocm=7.0,rocm=7.1"},
      .needs_server = true};
  return {
      .spec = std::move(spec).With(kJobChoiceFlags.specs()).With(OutputFlags()).With(ServerFlags()),
      .answer = AnswerRegressions};
}

}  // namespace purlin
