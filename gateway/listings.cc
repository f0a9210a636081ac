#include "gateway/listings.h"

#include <map>
#include <ranges>

#include "base/strings.h"
#include "base/times.h"
#include "commands/command.h"
#include "commands/job_choice.h"
#include "commands/sentences.h"
#include "commands/source_summary.h"
#include "gateway/worker_pool.h"
#include "proto/names.h"
#include "store/bundles.h"
#include "store/tokens.h"
#include "store/troubles.h"

namespace purlin {
namespace {

constexpr int64_t kShownJobs = 50;

struct Listing {
  const Flags& flags;
  const ServerParts& parts;
  const Caller& caller;
  JobDirectory& jobs;
};

Table& AddJobs(const std::vector<pb::JobRecord>& jobs, std::string title, Report& report) {
  const auto none = [&](auto has) { return std::ranges::none_of(jobs, has); };
  Table& table = report.AddTable(
      "jobs", std::move(title),
      {{"Job"},
       {"Team", Style::kPlain, none([](const auto& job) { return job.team() != kDefaultTeam; })},
       {"State"},
       {"Ranks"},
       {"Expected_Ranks"},
       {"Missing_Ranks", Style::kPlain, none(MissingRanks)},
       {"Launches"},
       {"Time"},
       {"Labels", Style::kProse},
       {"Error", Style::kProse, none([](const auto& job) { return !job.error().empty(); })},
       {"Revision", Style::kPlain, true},
       {"Stored_Bytes", Style::kPlain, true},
       {"Accepted", Style::kPlain, true},
       {"Windowed", Style::kPlain,
        none([](const auto& job) { return job.settings().windowed(); })}});
  for (const pb::JobRecord& job : std::views::reverse(jobs)) {
    const pb::Revision& revision = job.revision();
    const auto once_merged = [&](int64_t value) {
      return job.has_revision() ? Cell(value) : Cell();
    };
    const int expected = ExpectedRanks(job);
    table.rows.push_back({job.name(), job.team(), StateOf(job), once_merged(revision.ranks()),
                          expected > 0 ? Cell(expected) : Cell(),
                          expected > 0 ? once_merged(MissingRanks(job)) : Cell(),
                          once_merged(revision.launches()), FormatMoment(job.settings().time()),
                          DescribeLabels(job.settings().labels()), TextOrNull(job.error()),
                          once_merged(revision.number()), once_merged(revision.bytes()),
                          job.accepted(), job.settings().windowed()});
  }
  return table;
}

absl::StatusOr<Report> ShowJob(const Listing& listing) {
  ASSIGN_OR_RETURN(const StoredJob stored,
                   TeamJobs(*listing.parts.store.catalogue, listing.caller.team)
                       .Find(listing.flags.Text("name")));
  const pb::JobRecord& job = stored.record;
  Report report;
  AddJobs({job}, "Job", report).columns[8].hidden = true;
  Table& labels = report.AddTable("labels", "Labels", {{"Label"}, {"Value", Style::kProse}});
  for (const pb::Property& label : job.settings().labels())
    labels.rows.push_back({label.name(), label.value()});
  labels.hidden = labels.rows.empty();
  if (!job.has_revision()) return report;

  pb::SourceSummary source;
  pb::Summary& summary = *source.add_jobs()->mutable_summary();
  ASSIGN_OR_RETURN(summary, listing.jobs.ReadSummary(job));
  Table& ranks = report.AddTable("job_ranks", "Ranks",
                                 {{"Rank", Style::kIdentifier},
                                  {"Host"},
                                  {"GPU"},
                                  {"Launches"},
                                  {"Kernel_Time(ns)", Style::kNanoseconds}});
  for (const pb::RankRow& rank : summary.ranks()) {
    const pb::Gpu& gpu = rank.gpu();
    ranks.rows.push_back({rank.rank(), TextOrNull(rank.host()),
                          TextOrNull(gpu.product().empty() ? gpu.gfx() : gpu.product()),
                          rank.launches(),
                          rank.timing() == pb::RankRow::NONE ? Cell() : Cell(rank.kernel_ns())});
  }
  ranks.shown_rows = 16;
  AddSummaryWarnings(source, "", report.warnings);
  return report;
}

absl::StatusOr<Report> Jobs(const Listing& listing) {
  if (listing.flags.Has("name")) return ShowJob(listing);
  ASSIGN_OR_RETURN(const JobChoice choice, kJobChoiceFlags.Read(listing.flags));
  ASSIGN_OR_RETURN(std::vector<pb::JobRecord> jobs, ChooseJobs(listing.jobs, choice));
  const std::string search = listing.flags.Text("search");
  std::erase_if(jobs, [&](const pb::JobRecord& job) {
    if (listing.flags.Has("state") && StateOf(job) != listing.flags.Text("state")) return true;
    const std::string text =
        StrCat(job.name(), " ", job.team(), " ", DescribeLabels(job.settings().labels()));
    return std::ranges::any_of(SplitWords(search), [&](std::string_view word) {
      return !ContainsIgnoringCase(text, word);
    });
  });
  const int64_t all = std::ssize(jobs);
  ASSIGN_OR_RETURN(const int64_t offset, listing.flags.Int("offset", 0));
  ASSIGN_OR_RETURN(const int64_t limit, listing.flags.Int("limit", all));
  jobs.resize(all - std::min(all, offset));
  jobs.erase(jobs.begin(), jobs.end() - std::min<int64_t>(limit, std::ssize(jobs)));
  Report report;
  Table& table = AddJobs(jobs, "Jobs, newest first", report);
  if (std::ssize(jobs) < all) table.total_rows = all;
  if (!listing.flags.Has("limit")) table.shown_rows = kShownJobs;
  return report;
}

absl::StatusOr<Report> Bundles(const Listing& listing) {
  const TeamJobs jobs(*listing.parts.store.catalogue, listing.caller.team);
  const bool one = listing.flags.Has("name");
  std::vector<pb::BundleRecord> bundles;
  if (one) {
    ASSIGN_OR_RETURN(bundles.emplace_back(), FindBundle(jobs, listing.flags.Text("name")));
  } else {
    ASSIGN_OR_RETURN(bundles, ListBundles(jobs));
  }
  Report report;
  Table& all =
      report.AddTable("bundles", "Bundles", {{"Bundle"}, {"Jobs"}, {"Members", Style::kProse}});
  Table& members =
      report.AddTable("members", "Members", {{"Bundle"}, {"Member"}, {"Job"}, {"Weight"}});
  all.hidden = one;
  members.hidden = !one;
  for (const pb::BundleRecord& bundle : bundles) {
    std::vector<std::string> names;
    for (const pb::BundleRecord::Member& member : bundle.members()) {
      names.push_back(member.name());
      members.rows.push_back(
          {bundle.name(), member.name(), member.job(), WholeIfExact(member.weight())});
      if (one && absl::IsNotFound(jobs.Find(member.job()).status()))
        report.warnings.push_back(DescribeMissingMember(bundle.name(), member.job()));
    }
    all.rows.push_back({bundle.name(), names.size(), ListSome(names, 4)});
  }
  return report;
}

absl::StatusOr<Report> Tokens(const Listing& listing) {
  RETURN_IF_ERROR(listing.caller.Require(Right::kAdminister));
  ASSIGN_OR_RETURN(const std::vector<pb::TokenRecord> tokens,
                   ListTokens(*listing.parts.store.catalogue));
  Report report;
  Table& table = report.AddTable(
      "tokens", "Tokens", {{"Id"}, {"Team"}, {"Role"}, {"Created"}, {"Note", Style::kProse}});
  for (const pb::TokenRecord& token : tokens) {
    if (!listing.caller.sees_all_teams && token.team() != listing.caller.team) continue;
    table.rows.push_back({token.id(), token.team(), NameOfRole(token.role()),
                          FormatMoment(token.created()), token.note()});
  }
  return report;
}

absl::StatusOr<Report> WhoAmI(const Listing& listing) {
  Report report;
  report.AddTable("caller", "Caller", {{"Team"}, {"Role"}, {"All_Teams"}})
      .rows.push_back(
          {listing.caller.team, NameOfRole(listing.caller.role), listing.caller.sees_all_teams});
  return report;
}

absl::Status AddReplacements(const Listing& listing, Report& report) {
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

absl::Status AddTroubles(const Listing& listing, Report& report) {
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

absl::StatusOr<Report> Health(const Listing& listing) {
  constexpr int64_t kDay = int64_t{86400} * 1'000'000;
  constexpr int64_t kDays = 14;
  constexpr size_t kMaxTroubled = 200;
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
             jobs.end() - static_cast<ptrdiff_t>(std::min(jobs.size(), kMaxTroubled)));
  AddJobs(jobs, "Jobs that are unfinished, failed or short of ranks", report);
  RETURN_IF_ERROR(AddReplacements(listing, report));
  if (listing.caller.Require(Right::kAdminister).ok()) {
    ASSIGN_OR_RETURN(const std::vector<std::string> addresses,
                     ListWorkers(*listing.parts.store.catalogue));
    Table& workers = report.AddTable("workers", "Live workers", {{"Address"}});
    for (const std::string& address : addresses) workers.rows.push_back({address});
  }
  // Last, where a terminal leaves it in view.
  RETURN_IF_ERROR(AddTroubles(listing, report));
  return report;
}

const std::map<std::string_view, absl::StatusOr<Report> (*)(const Listing&)>& Listings() {
  static const std::map<std::string_view, absl::StatusOr<Report> (*)(const Listing&)> listings = {
      {"bundles", Bundles},
      {"health", Health},
      {"jobs", Jobs},
      {"tokens", Tokens},
      {"whoami", WhoAmI}};
  return listings;
}

}  // namespace

bool IsListing(std::string_view command) { return Listings().contains(command); }

absl::StatusOr<Report> AnswerListing(Query query, const ServerParts& parts, const Caller& caller) {
  RETURN_IF_ERROR(ValidateQuery(*FindQueryCommand(query.command), query));
  return Listings().at(query.command)({query.flags, parts, caller, *DirectoryFor(parts, caller)});
}

}  // namespace purlin
