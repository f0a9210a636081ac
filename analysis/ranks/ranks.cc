#include "analysis/ranks/ranks.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "analysis/compare/noise.h"
#include "analysis/ranks/stragglers.h"
#include "analysis/ranks/waiting.h"
#include "base/statistics.h"
#include "base/times.h"
#include "commands/sentences.h"
#include "commands/source_summary.h"
#include "gateway/fleet_index.h"

namespace purlin {
namespace {

constexpr int64_t kShownRanks = 16;
constexpr double kUnevenPercent = 10;

struct JobRanks {
  const pb::SourceSummary::Job* job = nullptr;
  std::vector<RankStanding> ranks;
};

constexpr std::array<std::string_view, kCauses> kExplanations = {
    "The same kernels, with the same launch shapes, take longer there: look at that GPU's clocks, "
    "power and temperature.",
    "They launch more or larger kernels than their peers: look at how the work is divided.",
    "Their GPUs wait longer for the host: look at data loading, CPU binding and other processes on "
    "the node.",
    "They spend longer in communication without having arrived early: look at their links.",
    "The others wait for them in collectives, and no single cause explains it: look at copies, at "
    "single slow launches, and at work that only they do."};

void AddCauses(const JobRanks& job, const std::string& prefix, Table& findings) {
  for (int cause = 0; cause < kCauses; ++cause) {
    std::vector<int64_t> numbers;
    std::set<std::string> hosts;
    double worst = 0;
    for (const RankStanding& rank : job.ranks) {
      if (!rank.straggles() || rank.cause() != cause) continue;
      numbers.push_back(rank.row->rank());
      if (!rank.row->host().empty()) hosts.insert(rank.row->host());
      worst = std::max(worst, rank.slowdown);
    }
    if (numbers.empty()) continue;
    std::string heading(kCauseNames[cause]);
    heading[0] = Upper(heading)[0];
    findings.rows.push_back(
        {heading, StrCat(prefix, numbers.size() == 1 ? "Rank " : "Ranks ", ListRanges(numbers),
                         hosts.empty() ? "" : " on ",
                         ListSome(std::vector<std::string>(hosts.begin(), hosts.end()), 8),
                         numbers.size() == 1 ? ": " : ": up to ", Percent(worst), " slower. ",
                         kExplanations[cause])});
  }
}

void AddLoners(const JobRanks& job, const std::string& prefix, Table& findings) {
  std::vector<int64_t> numbers;
  int64_t own = 0;
  int64_t others = 0;
  for (const RankStanding& rank : job.ranks) {
    if (rank.peers == 0 && !rank.straggles()) numbers.push_back(rank.row->rank());
    int64_t& longest = rank.peers == 0 ? own : others;
    longest = std::max(longest, rank.row->kernel_ns());
  }
  if (numbers.empty()) return;
  findings.rows.push_back(
      {"Not judged",
       StrCat(prefix, "No other rank does the work of ", numbers.size() == 1 ? "rank " : "ranks ",
              ListRanges(numbers), ". Kernels take up to ", HumanDuration(static_cast<double>(own)),
              " there, and up to ", HumanDuration(static_cast<double>(others)), " on the rest.")});
}

struct StageLoads {
  int stages = 0;              // none unless the job is a pipeline
  std::vector<int64_t> ranks;  // of the stage that computes for longest
  double percent = 0;          // by which it exceeds the median stage
};

StageLoads LoadsOfStages(const pb::Summary& summary) {
  const bool by_steps = std::ranges::all_of(summary.ranks(), [](const pb::RankRow& row) {
    return !row.has_stage() || row.steady_steps().count() > 0;
  });
  struct Stage {
    std::vector<int64_t> ranks;
    std::vector<double> compute;
  };
  std::map<int, Stage> stages;
  for (const pb::RankRow& row : summary.ranks()) {
    if (!row.has_stage()) continue;
    stages[row.stage()].ranks.push_back(row.rank());
    stages[row.stage()].compute.push_back(TimesOf(row, by_steps).compute);
  }
  StageLoads loads;
  loads.stages = static_cast<int>(stages.size());
  if (stages.empty()) return loads;
  std::vector<double> times;
  for (const auto& [number, stage] : stages) {
    const double time = Median(stage.compute);
    if (times.empty() || time > std::ranges::max(times)) loads.ranks = stage.ranks;
    times.push_back(time);
  }
  std::ranges::sort(times);
  const double median = times[(times.size() - 1) / 2];
  if (median > 0) loads.percent = 100 * (times.back() / median - 1);
  return loads;
}

Row PipelineFinding(const StageLoads& loads, const std::string& prefix) {
  return {"Pipeline",
          StrCat(prefix,
                 "The ranks pass work along by sends and receives. Stages differ by design, so "
                 "work and waiting are compared only within a stage. ",
                 loads.percent < 1
                     ? "No stage computes for longer than the median stage."
                     : StrCat("The busiest stage, on ", NameRanks(loads.ranks), ", computes for ",
                              Percent(loads.percent), " longer than the median stage."))};
}

Row FindingWithoutStragglers(const JobRanks& job, int64_t judged, const StageLoads& loads,
                             const std::string& prefix) {
  if (judged == 0) {
    return {"No peers",
            prefix + "No two timed ranks do the same work, so there is nothing to compare."};
  }
  double slowest = 0;
  double fastest = 0;
  for (const RankStanding& rank : job.ranks) {
    slowest = std::fmax(slowest, rank.slowdown);
    fastest = std::fmin(fastest, rank.slowdown);
  }
  const bool uneven = fastest < -kUnevenPercent;
  return {
      uneven || loads.percent > kUnevenPercent ? "Uneven" : "Balanced",
      StrCat(prefix, "None of ", Counted(judged, "rank"), " stands out as slow; the slowest takes ",
             Percent(slowest), " longer than its peers",
             uneven ? StrCat(", and the fastest ", Percent(-fastest), " less.") : ".")};
}

void AddJobFindings(const JobRanks& job, double allocation, Table& findings, Table& totals) {
  const std::string prefix = job.job->name().empty() ? "" : job.job->name() + ": ";
  const int64_t judged = std::ranges::count_if(job.ranks, &RankStanding::peers);
  const int64_t stragglers = std::ranges::count_if(job.ranks, &RankStanding::straggles);
  const double loss = StragglerLoss(job.ranks);
  const double all_hours = allocation > 0 ? allocation : ObservedGpuHours(*job.job);
  const auto hours_of = [&](double share) {
    return GpuHours(share * all_hours) +
           (allocation > 0 ? " of its allocation" : " within the recording");
  };
  const JobWaiting waiting = JobWaiting::Of(job.job->summary());
  const StageLoads loads = LoadsOfStages(job.job->summary());
  totals.rows.push_back({TextOrNull(job.job->name()), job.ranks.size(), stragglers, 100 * loss,
                         loss * all_hours, waiting.percent, waiting.percent / 100 * all_hours});
  if (stragglers > 0) {
    findings.rows.push_back(
        {"Stragglers", StrCat(prefix, stragglers, " of ", Counted(std::ssize(job.ranks), "rank"),
                              stragglers == 1 ? " is" : " are",
                              " slow. If the ranks keep in step, the slowest costs ",
                              Percent(100 * loss), " of the job's time: ", hours_of(loss), ".")});
    AddCauses(job, prefix, findings);
  } else if (!waiting.matters()) {
    findings.rows.push_back(FindingWithoutStragglers(job, judged, loads, prefix));
  }
  // With stragglers, the cost is already stated, and a second figure would read as a second loss.
  AddWaitingFindings(job.job->summary(), waiting, prefix,
                     stragglers == 0 && waiting.matters() ? hours_of(waiting.percent / 100) : "",
                     findings);
  if (loads.stages > 1) findings.rows.push_back(PipelineFinding(loads, prefix));
  if (judged > 0) AddLoners(job, prefix, findings);
}

void AddRanks(const std::vector<JobRanks>& jobs, Report& report) {
  const bool none_matched = std::ranges::none_of(jobs, [](const JobRanks& job) {
    return std::ranges::any_of(
        job.ranks, [](const RankStanding& rank) { return rank.row->waits().collectives() > 0; });
  });
  Table& table = report.AddTable("ranks", "Ranks, the slowest first",
                                 {{"Job", Style::kPlain, jobs.size() == 1},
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
  for (const JobRanks& job : jobs) {
    for (const RankStanding& rank : job.ranks) {
      const pb::RankRow& row = *rank.row;
      const pb::RankWaits& waits = row.waits();
      const auto if_matched = [&](Cell cell) { return waits.collectives() > 0 ? cell : Cell(); };
      table.rows.push_back(
          {TextOrNull(job.job->name()), row.rank(), TextOrNull(row.host()), rank.slowdown,
           rank.straggles(), rank.straggles() ? Cell(kCauseNames[rank.cause()]) : Cell(),
           rank.excess[0], rank.excess[1], rank.excess[2], rank.excess[3],
           row.timing() == pb::RankRow::NONE ? Cell() : Cell(row.kernel_ns()), row.launches(),
           rank.group, rank.peers, if_matched(PercentOfJudgedTime(waits.exposed_wait_ns(), waits)),
           if_matched(waits.times_last()), waits.collectives(),
           row.has_stage() ? Cell(row.stage()) : Cell()});
    }
  }
  std::ranges::stable_sort(table.rows, {}, [](const Row& row) {
    return std::pair(row[4] != Cell(true), -std::fmax(row[3].number(), -100));
  });
  table.shown_rows = kShownRanks;
}

void AddExclusions(const std::vector<JobRanks>& jobs, Report& report) {
  std::vector<std::string> hosts;
  bool nameless = false;
  for (const JobRanks& job : jobs) {
    for (const RankStanding& rank : job.ranks) {
      if (!rank.stands_out[kSlowerHardware] && !rank.stands_out[kNetwork]) continue;
      // The list is pasted into a shell.
      const std::string& host = rank.row->host();
      const bool plain = !host.empty() &&
                         Lower(host).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") ==
                             std::string::npos;
      if (plain) hosts.push_back(host);
      nameless |= !plain;
    }
  }
  std::ranges::sort(hosts, NaturalLess);
  hosts.erase(std::ranges::unique(hosts).begin(), hosts.end());
  Table& findings = *report.FindTable("findings");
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
  pb::JobFilter filter;
  filter.set_name(source.name);
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> jobs, context.jobs->ListJobs(filter));
  return jobs.empty() ? 0 : jobs[0].settings().gpu_hours();
}

absl::Status AddSource(const Query& query, const QueryContext& context, Report& report) {
  ASSIGN_OR_RETURN(const auto source, SummaryOf(query, 0, context));
  ASSIGN_OR_RETURN(const double allocation, AllocationOf(query.sources[0], context));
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
  std::vector<JobRanks> jobs;
  for (const pb::SourceSummary::Job& job : source->jobs()) {
    jobs.push_back({&job, JudgeRanks(job.summary())});
    AddJobFindings(jobs.back(), allocation, *report.FindTable("findings"), totals);
  }
  AddRanks(jobs, report);
  AddExclusions(jobs, report);
  return absl::OkStatus();
}

absl::Status AddHostHistory(const std::string& host, const QueryContext& context, Report& report) {
  if (context.fleet == nullptr)
    return FailedPrecondition("--host looks at stored jobs, so it takes a stored source or none");
  pb::JobFilter all;
  all.set_all_teams(true);
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> own, context.jobs->ListJobs(all));
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> site, context.site_jobs->ListJobs(all));
  std::set<std::string_view> visible;
  for (const pb::JobRecord& job : own) visible.insert(job.id());
  std::vector<std::string> unreadable;  // would name other teams' jobs
  ASSIGN_OR_RETURN(const std::vector<FleetJob> jobs,
                   context.fleet->Briefs(site, *context.site_jobs, unreadable));

  Table& table =
      report.AddTable("host_history", StrCat("The GPUs of ", host, " in stored jobs, newest first"),
                      {{"Job"}, {"Day"}, {"Slowdown(%)", Style::kChange}, {"Slow"}});
  table.note = "A job without a name is another team's.";
  table.shown_rows = kShownRanks;
  int64_t slow = 0;
  for (const FleetJob& job : std::views::reverse(jobs)) {
    const auto found = std::ranges::find_if(
        job.brief->hosts, [&](const HostBrief& each) { return *each.name == host; });
    if (found == job.brief->hosts.end()) continue;
    slow += found->slow ? 1 : 0;
    table.rows.push_back({visible.contains(job.record->id()) ? Cell(job.record->name()) : Cell(),
                          FormatMoment(job.record->settings().time()).substr(0, 10),
                          found->slowdown, found->slow});
  }
  report.FindTable("findings")
      ->rows.push_back(
          {"Host",
           table.rows.empty()
               ? StrCat("No stored job has a rank on ", host, " with peers to compare it with.")
               : StrCat("A GPU of ", host, " was slower than its peers in ", slow, " of ",
                        Counted(std::ssize(table.rows), "stored job"), ".")});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Report> ReportRanks(const Query& query, const QueryContext& context) {
  if (query.sources.empty() && !query.flags.Has("host"))
    return InvalidArgument("ranks needs a source, or --host NAME");
  Report report;
  AddFindings(report, "Imbalance");
  if (!query.sources.empty()) RETURN_IF_ERROR(AddSource(query, context, report));
  if (query.flags.Has("host"))
    RETURN_IF_ERROR(AddHostHistory(query.flags.Text("host"), context, report));
  return report;
}

}  // namespace purlin
