// The command `ranks`: its flags and its tables.
#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "analysis/fleet/series.h"
#include "base/times.h"
#include "commands/command.h"
#include "commands/diagnose/diagnosis_tables.h"
#include "commands/invocation.h"
#include "commands/query_context.h"
#include "commands/ranks/imbalance_findings.h"
#include "commands/sentences.h"
#include "commands/source_summary.h"
#include "proto/job_filters.h"

namespace purlin {
namespace {

constexpr int64_t kShownRanks = 16;

struct RanksOptions {
  std::optional<std::string> host;
};

constexpr FlagTable<RanksOptions> kRanksFlags = {[](FlagSet& flags, RanksOptions& options) {
  flags.Add("--host", options.host, "NAME",
            "Also show whether this host's GPUs were slow in other stored jobs");
}};

// The ranks of all jobs of the source, each with its job's name.
using NamedRanks = std::vector<std::pair<std::string_view, RankVerdict>>;

void AddRankTable(NamedRanks ranks, bool one_job, Report& report) {
  std::ranges::stable_sort(ranks, {}, [](const auto& each) {
    return std::pair(!each.second.straggles(), -std::fmax(each.second.slowdown_percent, -100));
  });
  const bool none_matched = std::ranges::none_of(
      ranks, [](const auto& each) { return each.second.row->waits().collectives() > 0; });
  Table& table = report.AddTable("ranks", "Ranks, the slowest first",
                                 {{"Job", Style::kPlain, one_job},
                                  {"Rank", Style::kIdentifier},
                                  {"Host"},
                                  {"Slowdown(%)", Style::kChange},
                                  {"Straggler"},
                                  {"Cause"},
                                  {"Hardware(%)", Style::kChange},
                                  {"Work(%)", Style::kChange},
                                  {"Host_Gaps(%)", Style::kChange},
                                  {"Network(%)", Style::kChange},
                                  // It includes waiting, so it is longest on the first to arrive.
                                  {"Kernel_Time(ns)", Style::kNanoseconds, !none_matched},
                                  {"Launches", Style::kPlain, true},
                                  {"Group", Style::kIdentifier, true},
                                  {"Peers", Style::kPlain, true},
                                  {"Waiting(%)", Style::kPlain, none_matched},
                                  {"Times_Last", Style::kPlain, none_matched},
                                  {"Collectives", Style::kPlain, true},
                                  {"Stage", Style::kIdentifier, true}});
  for (const auto& [job, rank] : ranks) {
    const pb::RankRow& row = *rank.row;
    const pb::RankWaits& waits = row.waits();
    const auto if_matched = [&](const Cell& cell) {
      return waits.collectives() > 0 ? cell : Cell();
    };
    table.rows.push_back(
        {TextOrNull(job), row.rank(), TextOrNull(row.host()), rank.slowdown_percent,
         rank.straggles(), rank.straggles() ? Cell(kStragglerCauseNames[rank.cause()]) : Cell(),
         rank.excess_percent[kSlowerHardware], rank.excess_percent[kMoreWork],
         rank.excess_percent[kHostGaps], rank.excess_percent[kNetwork],
         row.timing() == pb::RankRow::NONE ? Cell() : Cell(row.kernel_ns()), row.launches(),
         rank.group, rank.peers, if_matched(PercentOfJudgedTime(waits.exposed_wait_ns(), waits)),
         if_matched(waits.times_last()), waits.collectives(),
         row.has_stage() ? Cell(row.stage()) : Cell()});
  }
  table.shown_rows = kShownRanks;
}

void AddExclusions(const NamedRanks& ranks, Table& findings, Report& report) {
  std::vector<std::string> hosts;
  bool nameless = false;
  for (const auto& [job, rank] : ranks) {
    if (!rank.stands_out[kSlowerHardware] && !rank.stands_out[kNetwork]) continue;
    // The list is pasted into a shell.
    const std::string& host = rank.row->host();
    const bool plain =
        !host.empty() && Lower(host).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") ==
                             std::string::npos;
    if (plain) hosts.push_back(host);
    nameless |= !plain;
  }
  std::ranges::sort(hosts, NaturalLess);
  hosts.erase(std::ranges::unique(hosts).begin(), hosts.end());
  if (!hosts.empty()) findings.rows.push_back({"Slurm", "--exclude=" + Join(hosts, ",")});
  if (nameless)
    findings.rows.push_back({"Hosts",
                             "The files do not name every slow rank's host. The agent records it, "
                             "and so does %hostname% in the profiler's output path."});
  Table& table = report.AddTable("exclude", "Hosts to exclude", {{"Host"}});
  for (const std::string& host : hosts) table.rows.push_back({host});
  table.hidden = true;
}

absl::StatusOr<double> AllocationOf(const Source& source, const QueryContext& context) {
  if (source.kind != Source::Kind::kJob) return 0;
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> jobs,
                   context.jobs->ListJobs(JobWithName(source.name)));
  return jobs.empty() ? 0 : jobs[0].settings().gpu_hours();
}

absl::Status AddImbalance(const Query& query, const QueryContext& context, Table& findings,
                          Report& report) {
  ASSIGN_OR_RETURN(const auto source, SummaryOf(query, 0, context));
  ImbalanceOptions options;
  ASSIGN_OR_RETURN(options.allocated_gpu_hours, AllocationOf(query.sources[0], context));
  AddSummaryWarnings(*source, "", report.warnings);
  Table& totals = report.AddTable("imbalance", "Cost of stragglers",
                                  {{"Job"},
                                   {"Ranks"},
                                   {"Stragglers"},
                                   {"Loss(%)"},
                                   {"GPU_Hours_Lost"},
                                   {"Waiting(%)"},
                                   {"GPU_Hours_Waiting"}});
  totals.hidden = true;
  NamedRanks ranks;
  std::vector<Diagnosis> diagnoses;
  for (const pb::SourceSummary::Job& job : source->jobs()) {
    const JobImbalance found = MeasureImbalance(job, options);
    AddImbalanceFindings(found, options, job.name(), findings);
    totals.rows.push_back({TextOrNull(job.name()), found.ranks.size(), found.stragglers,
                           100 * found.loss_share, found.loss_share * found.gpu_hours,
                           found.waiting.percent, found.waiting.percent / 100 * found.gpu_hours});
    for (const RankVerdict& rank : found.ranks) ranks.emplace_back(job.name(), rank);
    if (found.diagnosis) diagnoses.emplace_back(*found.diagnosis).job = job.name();
  }
  AddShortDiagnosis(diagnoses, report);
  AddRankTable(ranks, source->jobs_size() == 1, report);
  AddExclusions(ranks, findings, report);
  return absl::OkStatus();
}

absl::Status AddHostHistory(const std::string& host, const QueryContext& context, Table& findings,
                            Report& report) {
  if (context.fleet == nullptr)
    return FailedPrecondition("--host looks at stored jobs, so it takes a stored source or none");
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> own, context.jobs->ListJobs(JobsOfAllTeams()));
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> site,
                   context.site_jobs->ListJobs(JobsOfAllTeams()));
  std::set<std::string_view> visible;
  for (const pb::JobRecord& job : own) visible.insert(job.id());
  std::vector<std::string> unreadable;  // would name other teams' jobs
  ASSIGN_OR_RETURN(const std::vector<FleetJob> jobs,
                   context.fleet->EntriesOf(site, *context.site_jobs, unreadable));

  Table& table =
      report.AddTable("host_history", StrCat("The GPUs of ", host, " in stored jobs, newest first"),
                      {{"Job"}, {"Day"}, {"Slowdown(%)", Style::kChange}, {"Slow"}});
  table.note = "A job without a name is another team's.";
  table.shown_rows = kShownRanks;
  int64_t slow = 0;
  for (const FleetJob& job : std::views::reverse(jobs)) {
    const auto found = std::ranges::find_if(
        job.entry->hosts, [&](const IndexedHost& each) { return *each.name == host; });
    if (found == job.entry->hosts.end()) continue;
    slow += found->slow ? 1 : 0;
    table.rows.push_back({visible.contains(job.record->id()) ? Cell(job.record->name()) : Cell(),
                          FormatMoment(job.record->settings().time()).substr(0, 10),
                          found->slowdown_percent, found->slow});
  }
  findings.rows.push_back(
      {"Host", table.rows.empty()
                   ? StrCat("No stored job has a rank on ", host, " with peers to compare it with.")
                   : StrCat("A GPU of ", host, " was slower than its peers in ", slow, " of ",
                            Counted(std::ssize(table.rows), "stored job"), ".")});
  return absl::OkStatus();
}

absl::StatusOr<Report> AnswerRanks(const Query& query, const QueryContext& context) {
  ASSIGN_OR_RETURN(const RanksOptions options, kRanksFlags.Read(query.flags));
  if (query.sources.empty() && !options.host)
    return InvalidArgument("ranks needs a source, or --host NAME");
  Report report;
  Table& findings = AddFindings(report, "Imbalance");
  if (!query.sources.empty()) RETURN_IF_ERROR(AddImbalance(query, context, findings, report));
  if (options.host) RETURN_IF_ERROR(AddHostHistory(*options.host, context, findings, report));
  return report;
}

absl::Status PrepareRanks(Invocation& invocation) {
  ASSIGN_OR_RETURN(const RanksOptions options, kRanksFlags.Read(invocation.query.flags));
  invocation.needs_server = invocation.query.sources.empty() && options.host;
  return absl::OkStatus();
}

}  // namespace

Command RanksCommand() {
  CommandSpec spec = {
      .name = "ranks",
      .summary = "Which ranks hold a job up, why, and at what cost",
      .max_sources = 1,
      .flags = kRanksFlags.specs(),
      .examples = {"purlin ranks ./output", "purlin ranks job:train-0412 --host node117"}};
  return {.spec = std::move(spec).With(AnalysisFlags()),
          .answer = AnswerRanks,
          .prepare = PrepareRanks};
}

}  // namespace purlin
