// The listing `health`: what has arrived, what is stuck, and what to do about it.
#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "base/shell_words.h"
#include "base/strings.h"
#include "base/times.h"
#include "commands/job_choice.h"
#include "gateway/fleet_index.h"
#include "gateway/listing_parts.h"
#include "proto/sampled_ranks.h"
#include "report/row_writer.h"
#include "store/jobs.h"
#include "store/live_workers.h"
#include "store/troubles.h"

namespace purlin {
namespace {

std::string RemedyForMissingRanks(const pb::JobRecord& job) {
  if (job.open()) return "The job still takes files, so they may yet arrive.";
  const int left_out = RanksLeftOut(job.settings(), ExpectedRanks(job));
  const std::string sampled =
      left_out > 0 ? StrCat(left_out, " of them were left out on purpose. ") : "";
  if (job.begun_by_agents() || job.set_by_agents()) {
    return sampled +
           "Run `purlin agent status` on their nodes. Files that wait in a spool there are added "
           "when they arrive.";
  }
  return StrCat(
      sampled, "Send their files with `purlin push FOLDER --add --job ", ShellWord(job.name()),
      job.team() == kDefaultTeam ? "" : " --team " + ShellWord(job.team()), "`. ",
      job.revision().ranks() == 1
          ? "If only one rank is traced on purpose, push such jobs with `--expected-ranks 1`."
          : "If they wrote none, look in their logs for a crash.");
}

void AddMissingRanks(std::vector<pb::JobRecord> jobs, const ListingContext& listing,
                     Report& report) {
  std::erase_if(jobs, [](const pb::JobRecord& job) { return MissingRanks(job) == 0; });
  const auto found = listing.parts.fleet.EntriesOf(jobs, listing.jobs, report.warnings);
  // Health is needed most when the storage or the workers are away.
  if (!found.ok())
    report.warnings.push_back("the missing ranks cannot be listed: " + MessageOf(found.status()));
  const std::vector<FleetJob> indexed = found.value_or(std::vector<FleetJob>());
  Table& table = report.AddTable("missing_ranks", "Missing ranks",
                                 {{"Job"},
                                  {"Team", Style::kPlain, true},
                                  {"Missing", Style::kProse},
                                  {"Remedy", Style::kProse}});
  for (const FleetJob& job : std::views::reverse(indexed)) {
    table.rows.push_back({job.record->name(), job.record->team(),
                          TextOrNull(job.entry->missing_rank_list),
                          RemedyForMissingRanks(*job.record)});
    table.columns[1].hidden &= job.record->team() == kDefaultTeam;
  }
  table.hidden = table.rows.empty();
}

absl::Status AddReplacements(const ListingContext& listing, Report& report) {
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> jobs,
                   ListReplacements(*listing.parts.store.catalogue));
  Table& table =
      report.AddTable("replacements", "Pushes with --replace that are unfinished or failed",
                      {{"Job"}, {"Team"}, {"State"}, {"Begun"}, {"Error", Style::kProse}});
  for (const pb::JobRecord& job : jobs) {
    if (!listing.caller.sees_all_teams && job.team() != listing.caller.team) continue;
    table.rows.push_back({job.name(), job.team(), StateOf(job), FormatMoment(job.created()),
                          TextOrNull(job.error())});
  }
  table.hidden = table.rows.empty();
  return absl::OkStatus();
}

absl::Status AddTroubles(const ListingContext& listing, Report& report) {
  ASSIGN_OR_RETURN(const std::vector<Trouble> troubles, FindTroubles(listing.parts.store));
  Table& table = report.AddTable("troubles", "Troubles",
                                 {{"Trouble"},
                                  {"Job", Style::kPlain, true},
                                  {"Team", Style::kPlain, true},
                                  {"Problem", Style::kProse},
                                  {"Remedy", Style::kProse}});
  for (const Trouble& trouble : troubles) {
    if (!trouble.team.empty() && !listing.caller.sees_all_teams &&
        trouble.team != listing.caller.team)
      continue;
    table.rows.push_back({trouble.kind, TextOrNull(trouble.job), TextOrNull(trouble.team),
                          trouble.problem, trouble.remedy});
  }
  table.hidden = table.rows.empty();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Report> ListHealth(const ListingContext& listing) {
  constexpr int64_t kDay = int64_t{86400} * 1'000'000;
  constexpr int64_t kDays = 14;
  // By judgement: more than anyone reads, and it keeps the report small after an outage.
  constexpr size_t kMaxUnfinishedJobs = 200;
  ASSIGN_OR_RETURN(const JobChoice choice, kJobChoiceFlags.Read(listing.flags));
  ASSIGN_OR_RETURN(std::vector<pb::JobRecord> jobs, ChooseJobs(listing.jobs, choice));
  std::map<std::string_view, int64_t> states;
  std::map<int64_t, std::array<int64_t, 3>> days;  // jobs, ranks and bytes
  const int64_t today = NowMicros() / kDay;
  for (int64_t day = today - kDays + 1; day <= today; ++day) days[day] = {};
  int64_t bytes = 0;
  for (const pb::JobRecord& job : jobs) {
    ++states[StateOf(job)];
    bytes += job.revision().bytes();
    if (const auto day = days.find(job.created() / kDay); day != days.end()) {
      auto& [count, ranks, stored] = day->second;
      ++count;
      ranks += job.revision().ranks();
      stored += job.revision().bytes();
    }
  }
  Report report;
  report
      .AddTable("health", "Ingest health",
                {{"Done"}, {"Open"}, {"Merging"}, {"Failed"}, {"Missing_Ranks"}, {"Stored_Bytes"}})
      .rows.push_back({states["done"], states["open"], states["merging"], states["failed"],
                       std::ranges::count_if(jobs, MissingRanks), bytes});
  Table& arrivals = report.AddTable("arrivals", "Arrivals by day, in UTC",
                                    {{"Day"}, {"Jobs"}, {"Ranks"}, {"Stored_Bytes"}});
  for (const auto& [day, sums] : days)
    arrivals.rows.push_back({FormatMoment(day * kDay).substr(0, 10), sums[0], sums[1], sums[2]});
  std::erase_if(jobs, [](const pb::JobRecord& job) {
    return StateOf(job) == "done" && MissingRanks(job) == 0;
  });
  jobs.erase(jobs.begin(),
             jobs.end() - static_cast<ptrdiff_t>(std::min(jobs.size(), kMaxUnfinishedJobs)));
  std::vector<const pb::JobRecord*> newest_first;
  newest_first.reserve(jobs.size());
  for (const pb::JobRecord& job : std::views::reverse(jobs)) newest_first.push_back(&job);
  AddJobs(newest_first, "Jobs that are unfinished, failed or short of ranks", report);
  AddMissingRanks(std::move(jobs), listing, report);
  RETURN_IF_ERROR(AddReplacements(listing, report));
  if (listing.caller.Require(Right::kAdminister).ok()) {
    ASSIGN_OR_RETURN(const std::vector<LiveWorker> live,
                     ListLiveWorkers(*listing.parts.store.catalogue));
    Table& workers = report.AddTable("workers", "Live workers", {{"Address"}});
    for (const LiveWorker& worker : live) workers.rows.push_back({worker.address});
  }
  // Last, where a terminal leaves it in view.
  RETURN_IF_ERROR(AddTroubles(listing, report));
  return report;
}

}  // namespace purlin
