#include "gateway/listings.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <ranges>
#include <span>

#include "analysis/choice/kernel_choice.h"
#include "base/strings.h"
#include "base/times.h"
#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/flag_listing.h"
#include "commands/job_choice.h"
#include "commands/registry.h"
#include "commands/sentences.h"
#include "commands/source_summary.h"
#include "gateway/fleet_index.h"
#include "gateway/worker_pool.h"
#include "proto/names.h"
#include "shard/gpu_name.h"
#include "store/bundles.h"
#include "store/tokens.h"
#include "store/troubles.h"

namespace purlin {
namespace {

// About a screenful each. JSON and CSV have all rows.
constexpr int64_t kShownJobs = 50;
constexpr int64_t kShownRanks = 16;

struct ListingOptions {
  std::optional<std::string> name;
  std::string search;
  std::string state;
  std::optional<std::string> kernel;
};

constexpr FlagTable<ListingOptions> kJobsListingFlags = {
    [](FlagSet& flags, ListingOptions& options) {
      flags.Add("--name", options.name, "NAME", "Show this job");
      flags.Add("--search", options.search, "TEXT",
                "Only jobs whose name, team or labels have all these words");
      flags.Add("--kernel", options.kernel, "PATTERN",
                "Only jobs that ran such a kernel: part of a name, a glob or a regular expression");
      flags.Add("--state", options.state, "STATE", "Only jobs in this state")
          .Choices({"open", "merging", "done", "failed"});
    }};

constexpr FlagTable<ListingOptions> kBundlesListingFlags = {
    [](FlagSet& flags, ListingOptions& options) {
      flags.Add("--name", options.name, "NAME", "Show this bundle");
    }};

struct ListingContext {
  const Flags& flags;
  const ServerParts& parts;
  const Caller& caller;
  JobDirectory& jobs;
};

Table& AddJobs(const std::vector<pb::JobRecord>& jobs, std::string title, Report& report,
               bool hide_labels = false) {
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
       {"Labels", Style::kProse, hide_labels},
       {"Error", Style::kProse, none([](const auto& job) { return !job.error().empty(); })},
       {"Revision", Style::kPlain, true},
       {"Stored_Bytes", Style::kPlain, true},
       {"Revision_Id", Style::kPlain, true},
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
                          TextOrNull(revision.stem()), job.accepted(), job.settings().windowed()});
  }
  return table;
}

absl::StatusOr<Report> ShowJob(const ListingContext& listing, const std::string& name) {
  ASSIGN_OR_RETURN(const StoredJob stored,
                   TeamJobs(*listing.parts.store.catalogue, listing.caller.team).Find(name));
  const pb::JobRecord& job = stored.record;
  Report report;
  AddJobs({job}, "Job", report, /*hide_labels=*/true);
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
    ranks.rows.push_back({rank.rank(), TextOrNull(rank.host()),
                          TextOrNull(StatedNameOf(rank.gpu())), rank.launches(),
                          rank.timing() == pb::RankRow::NONE ? Cell() : Cell(rank.kernel_ns())});
  }
  ranks.shown_rows = kShownRanks;
  AddSummaryWarnings(source, "", report.warnings);
  return report;
}

// The fleet's index has the names of each job's kernels, so no summary is read.
absl::StatusOr<std::vector<pb::JobRecord>> JobsThatRan(const std::string& pattern,
                                                       const std::vector<pb::JobRecord>& jobs,
                                                       const ListingContext& listing,
                                                       std::vector<std::string>& warnings) {
  ASSIGN_OR_RETURN(const std::vector<FleetJob> indexed,
                   listing.parts.fleet.EntriesOf(jobs, listing.jobs, warnings));
  absl::flat_hash_set<const std::string*> names;
  for (const FleetJob& job : indexed) {
    for (const IndexedKernel& kernel : job.entry->kernels) names.insert(kernel.name);
  }
  // As with analyze --kernel, the strictest reading that finds a kernel counts. That of a whole
  // name is passed over, or one job's "gemm" would hide all the jobs that ran "gemm_v2".
  absl::flat_hash_set<const std::string*> matches;
  const auto readings = ReadingsOfKernelPattern(pattern);
  for (const auto& reading : std::span(readings).subspan(1)) {
    for (const std::string* name : names) {
      if (reading(*name)) matches.insert(name);
    }
    if (!matches.empty()) break;
  }
  std::vector<pb::JobRecord> chosen;
  for (const FleetJob& job : indexed) {
    const auto is_match = [&](const IndexedKernel& kernel) {
      return matches.contains(kernel.name);
    };
    if (std::ranges::any_of(job.entry->kernels, is_match)) chosen.push_back(*job.record);
  }
  return chosen;
}

absl::StatusOr<Report> Jobs(const ListingContext& listing) {
  ASSIGN_OR_RETURN(const ListingOptions options, kJobsListingFlags.Read(listing.flags));
  if (options.name) return ShowJob(listing, *options.name);
  ASSIGN_OR_RETURN(const JobChoice choice, kJobChoiceFlags.Read(listing.flags));
  ASSIGN_OR_RETURN(std::vector<pb::JobRecord> jobs, ChooseJobs(listing.jobs, choice));
  std::erase_if(jobs, [&](const pb::JobRecord& job) {
    if (!options.state.empty() && StateOf(job) != options.state) return true;
    const std::string text =
        StrCat(job.name(), " ", job.team(), " ", DescribeLabels(job.settings().labels()));
    return std::ranges::any_of(SplitWords(options.search), [&](std::string_view word) {
      return !ContainsIgnoringCase(text, word);
    });
  });
  Report report;
  if (options.kernel) {
    ASSIGN_OR_RETURN(jobs, JobsThatRan(*options.kernel, jobs, listing, report.warnings));
  }
  const int64_t all = std::ssize(jobs);
  ASSIGN_OR_RETURN(const PagingOptions page, kPagingFlags.Read(listing.flags));
  jobs.resize(all - std::min(all, page.offset.value_or(0)));
  jobs.erase(jobs.begin(), jobs.end() - std::min(page.limit.value_or(all), std::ssize(jobs)));
  Table& table = AddJobs(jobs, "Jobs, newest first", report);
  if (std::ssize(jobs) < all) table.total_rows = all;
  if (!page.limit) table.shown_rows = kShownJobs;
  return report;
}

// FetchBundleWeights relies on the order of its tables, and of the columns of the second.
absl::StatusOr<Report> Bundles(const ListingContext& listing) {
  const TeamJobs jobs(*listing.parts.store.catalogue, listing.caller.team);
  ASSIGN_OR_RETURN(const ListingOptions options, kBundlesListingFlags.Read(listing.flags));
  const bool one = options.name.has_value();
  std::vector<pb::BundleRecord> bundles;
  if (one) {
    ASSIGN_OR_RETURN(bundles.emplace_back(), FindBundle(jobs, *options.name));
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

absl::StatusOr<Report> Tokens(const ListingContext& listing) {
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

absl::StatusOr<Report> WhoAmI(const ListingContext& listing) {
  Report report;
  report.AddTable("caller", "Caller", {{"Team"}, {"Role"}, {"All_Teams"}})
      .rows.push_back(
          {listing.caller.team, NameOfRole(listing.caller.role), listing.caller.sees_all_teams});
  return report;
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

absl::StatusOr<Report> Health(const ListingContext& listing) {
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

struct Listing {
  CommandSpec spec;
  absl::StatusOr<Report> (*answer)(const ListingContext&);
};

CommandSpec ListingSpec(std::string_view name, std::string_view summary,
                        std::vector<FlagSpec> flags = {}) {
  return CommandSpec{.name = name,
                     .summary = summary,
                     .arguments = CommandSpec::Arguments::kNone,
                     .max_sources = 0,
                     .flags = std::move(flags),
                     .needs_server = true}
      .With(OutputFlags())
      .With(ServerFlags());
}

const std::vector<Listing>& AllListings();

absl::StatusOr<Report> FlagsOfRoutes(const ListingContext& /*listing*/) {
  std::vector<const CommandSpec*> commands;
  commands.reserve(ReportCommands().size() + AllListings().size());
  for (const Command& command : ReportCommands()) commands.push_back(&command.spec);
  for (const Listing& listing : AllListings()) commands.push_back(&listing.spec);
  return ListFlags(commands);
}

const std::vector<Listing>& AllListings() {
  static const std::vector<Listing> listings = {
      {ListingSpec("flags", "The flags of the commands that the server answers"), FlagsOfRoutes},
      {ListingSpec("jobs", "List, show, accept and remove stored jobs", kJobsListingFlags.specs())
           .With(kJobChoiceFlags.specs()),
       Jobs},
      {ListingSpec("bundles", "The bundles", kBundlesListingFlags.specs()), Bundles},
      {ListingSpec("health", "Arrivals, unfinished jobs, live workers and troubles")
           .With(kJobChoiceFlags.specs()),
       Health},
      {ListingSpec("tokens", "The tokens"), Tokens},
      {ListingSpec("whoami", "The token's team and role"), WhoAmI},
  };
  return listings;
}

const Listing* FindListing(std::string_view name) {
  const std::vector<Listing>& listings = AllListings();
  const auto found =
      std::ranges::find(listings, name, [](const Listing& listing) { return listing.spec.name; });
  return found == listings.end() ? nullptr : &*found;
}

}  // namespace

const CommandSpec* FindQueryCommand(std::string_view name) {
  if (const Listing* listing = FindListing(name)) return &listing->spec;
  const Command* command = FindReportCommand(name);
  return command == nullptr ? nullptr : &command->spec;
}

bool IsListing(std::string_view command) { return FindListing(command) != nullptr; }

absl::StatusOr<Report> AnswerListing(Query query, const ServerParts& parts, const Caller& caller) {
  const Listing& listing = *FindListing(query.command);
  RETURN_IF_ERROR(ValidateQuery(listing.spec, query));
  return listing.answer({query.flags, parts, caller, *DirectoryFor(parts, caller)});
}

absl::Status ChooseByName(const std::string& name, Query& query) {
  return kJobsListingFlags.Edit(query.flags, [&](ListingOptions& options) { options.name = name; });
}

}  // namespace purlin
