// The listing `jobs`: all that fit some filters, or one in detail.
#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/fleet/job_search.h"
#include "analysis/summary/diagnosed_summary.h"
#include "base/strings.h"
#include "base/times.h"
#include "commands/common_flags.h"
#include "commands/job_choice.h"
#include "commands/label_cells.h"
#include "commands/sentences.h"
#include "commands/source_summary.h"
#include "gateway/fleet_index.h"
#include "gateway/listing_parts.h"
#include "shard/gpu_name.h"
#include "store/jobs.h"

namespace purlin {
namespace {

// About a screenful each. JSON and CSV have all rows.
constexpr int64_t kShownJobs = 50;
constexpr int64_t kShownRanks = 16;

struct JobListingOptions {
  std::string words;
  std::string state;
  JobSearch search;
  enum class Order { kTime, kHours };
  Order order = Order::kTime;

  bool needs_index() const { return !search.empty() || order == Order::kHours; }
};

void BindJobListing(FlagSet& flags, JobListingOptions& options) {
  JobSearch& search = options.search;
  flags.Add("--search", options.words, "TEXT",
            "Only jobs whose name, team or labels have all these words");
  flags.Add("--kernel", search.kernel_pattern, "PATTERN",
            "Only jobs that ran such a kernel: part of a name, a glob or a regular expression");
  flags.Add("--kernel-name", search.kernel_name, "NAME",
            "Only jobs that ran the kernel with exactly this name");
  flags.Add("--family", search.family, "FAMILY",
            "Only jobs that ran a kernel of this family, as `top --by family` names it");
  const auto set_cause = [&search](const std::string& name) -> absl::Status {
    const auto found = std::ranges::find(kStepCauseNames, name);
    if (found == kStepCauseNames.end()) return InvalidArgument("'%s' is not a cause", name);
    search.cause = static_cast<StepCause>(found - kStepCauseNames.begin());
    return absl::OkStatus();
  };
  flags.AddParsed("--cause", "CAUSE", "Only jobs that lose time to this cause", set_cause)
      .Choices({kStepCauseNames.begin(), kStepCauseNames.end()});
  flags.Add("--host", search.host, "HOST", "Only jobs that had a rank on this host");
  flags.Add("--gpu", search.gpu, "GPU", "Only jobs on this GPU, as `top --by gpu` names it");
  flags.Add("--state", options.state, "STATE", "Only jobs in this state")
      .Choices({"open", "merging", "done", "failed"});
  flags.AddChoice("--sort", options.order, "WHAT",
                  "Order by time (the default), or by the hours of the cause, kernel or job",
                  {"time", "hours"});
}

constexpr FlagTable<JobListingOptions> kJobListingFlags = {BindJobListing};

absl::StatusOr<Report> ShowJob(const ListingContext& listing, const std::string& name) {
  ASSIGN_OR_RETURN(const StoredJob stored,
                   TeamJobs(*listing.parts.store.catalogue, listing.caller.team).Find(name));
  const pb::JobRecord& job = stored.record;
  Report report;
  AddJobs(std::array{&job}, "Job", report, /*hide_labels=*/true);
  Table& labels = report.AddTable("labels", "Labels", {{"Label"}, {"Value", Style::kProse}});
  for (const pb::Property& label : job.settings().labels())
    labels.rows.push_back({label.name(), label.value()});
  labels.hidden = labels.rows.empty();
  ASSIGN_OR_RETURN(const PagingOptions paging, kPagingFlags.Read(listing.flags));
  if (!job.has_revision() || paging.limit == 0) return report;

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
  // From this the page knows, without a scan, whether a diagnosis would say more than the kernels.
  Table& contents = report.AddTable("job_contents", "Contents", {{"Has_Dependencies"}});
  contents.rows.push_back({IsWorthReplaying(summary)});
  contents.hidden = true;
  AddSummaryWarnings(source, "", report.warnings);
  return report;
}

bool HasWords(const pb::JobRecord& job, std::span<const std::string_view> words) {
  if (words.empty()) return true;
  const std::string text =
      StrCat(job.name(), " ", job.team(), " ", DescribeLabels(job.settings().labels()));
  return std::ranges::all_of(
      words, [&](std::string_view word) { return ContainsIgnoringCase(text, word); });
}

// `found.job` is null unless the index was asked, and has the job.
struct ListedJob {
  const pb::JobRecord* record = nullptr;
  FoundJob found;

  double job_hours() const {
    const bool timed = found.job != nullptr && found.job->entry->observed_hours > 0;
    return timed ? found.job->hours() : kNullDouble;
  }
};

// In the order in which they are shown. `indexed` points into `records`, in their order.
std::vector<ListedJob> ArrangeJobs(std::span<const pb::JobRecord> records,
                                   std::span<const FleetJob> indexed,
                                   const JobListingOptions& options) {
  const JobSearch& search = options.search;
  const std::vector<FoundJob> found = SearchJobs(indexed, search);
  std::vector<ListedJob> listed;
  auto next = found.begin();
  for (const pb::JobRecord& record : records) {
    if (next != found.end() && next->job->record == &record) {
      listed.push_back({&record, *next++});
    } else if (search.empty()) {
      listed.push_back({&record});
    }
  }
  std::ranges::reverse(listed);
  if (options.order == JobListingOptions::Order::kHours) {
    // A job of which nothing is known comes last.
    std::ranges::stable_sort(listed, std::greater(), [&](const ListedJob& job) {
      return std::fmax(search.cause           ? job.found.lost_hours
                       : search.has_kernels() ? job.found.kernel_hours
                                              : job.job_hours(),
                       -1);
    });
  }
  return listed;
}

// What the searched thing costs each job.
void AddSearchColumns(std::span<const ListedJob> jobs, const JobListingOptions& options,
                      Table& table) {
  const auto add = [&](Column column, auto cell_of) {
    table.columns.push_back(std::move(column));
    for (size_t i = 0; i < jobs.size(); ++i) table.rows[i].emplace_back(cell_of(jobs[i]));
  };
  const JobSearch& search = options.search;
  add({"GPU_Hours", Style::kPlain, search.has_kernels() || search.cause},
      [](const ListedJob& job) { return job.job_hours(); });
  if (search.has_kernels()) {
    add({"Kernel_Name", Style::kName}, [](const ListedJob& job) { return *job.found.kernel; });
    add({"Kernel(%)"}, [](const ListedJob& job) { return job.found.kernel_percent; });
    add({"Kernel_Hours"}, [](const ListedJob& job) { return job.found.kernel_hours; });
  }
  if (search.cause) {
    add({"Lost(%)"}, [](const ListedJob& job) { return job.found.lost_percent; });
    add({"Lost_Hours"}, [](const ListedJob& job) { return job.found.lost_hours; });
  }
}

}  // namespace

Table& AddJobs(std::span<const pb::JobRecord* const> jobs, std::string title, Report& report,
               bool hide_labels) {
  const auto none = [&](auto has) {
    return std::ranges::none_of(jobs, [&](const pb::JobRecord* job) { return has(*job); });
  };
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
       {"Windowed", Style::kPlain, none([](const auto& job) { return job.settings().windowed(); })},
       {"Labels_JSON", Style::kPlain, true},
       {"Shards_Dropped", Style::kPlain,
        none([](const auto& job) { return job.revision().has_shards_dropped(); })}});
  for (const pb::JobRecord* each : jobs) {
    const pb::JobRecord& job = *each;
    const pb::Revision& revision = job.revision();
    const auto once_merged = [&](int64_t value) {
      return job.has_revision() ? Cell(value) : Cell();
    };
    const int expected = ExpectedRanks(job);
    table.rows.push_back(
        {job.name(), job.team(), StateOf(job), once_merged(revision.ranks()),
         expected > 0 ? Cell(expected) : Cell(),
         expected > 0 ? once_merged(MissingRanks(job)) : Cell(), once_merged(revision.launches()),
         FormatMoment(job.settings().time()), DescribeLabels(job.settings().labels()),
         TextOrNull(job.error()), once_merged(revision.number()), once_merged(revision.bytes()),
         TextOrNull(revision.stem()), job.accepted(), job.settings().windowed(),
         LabelsAsJson(job.settings().labels()),
         revision.has_shards_dropped() ? Cell(FormatMoment(revision.shards_dropped())) : Cell()});
  }
  return table;
}

std::vector<FlagSpec> JobListingFlags() {
  std::vector<FlagSpec> flags = kListedNameFlag.specs();
  std::ranges::copy(kJobListingFlags.specs(), std::back_inserter(flags));
  return flags;
}

absl::StatusOr<Report> ListStoredJobs(const ListingContext& listing) {
  ASSIGN_OR_RETURN(const std::optional<std::string> name, kListedNameFlag.Read(listing.flags));
  if (name) return ShowJob(listing, *name);
  ASSIGN_OR_RETURN(const JobListingOptions options, kJobListingFlags.Read(listing.flags));
  ASSIGN_OR_RETURN(const JobChoice choice, kJobChoiceFlags.Read(listing.flags));
  ASSIGN_OR_RETURN(const PagingOptions paging, kPagingFlags.Read(listing.flags));
  ASSIGN_OR_RETURN(std::vector<pb::JobRecord> records, ChooseJobs(listing.jobs, choice));
  const std::vector<std::string_view> words = SplitWords(options.words);
  std::erase_if(records, [&](const pb::JobRecord& job) {
    return (!options.state.empty() && StateOf(job) != options.state) || !HasWords(job, words);
  });
  Report report;
  std::vector<FleetJob> indexed;
  if (options.needs_index()) {
    ASSIGN_OR_RETURN(indexed,
                     listing.parts.fleet.EntriesOf(records, listing.jobs, report.warnings));
  }
  const std::vector<ListedJob> all = ArrangeJobs(records, indexed, options);
  std::span<const ListedJob> page = all;
  page = page.last(std::ssize(all) - std::min<int64_t>(std::ssize(all), paging.offset.value_or(0)));
  page = page.first(std::min<int64_t>(std::ssize(page), paging.limit.value_or(INT64_MAX)));

  std::vector<const pb::JobRecord*> shown(page.size());
  std::ranges::transform(page, shown.begin(), &ListedJob::record);
  const bool by_time = options.order == JobListingOptions::Order::kTime;
  Table& table = AddJobs(shown, by_time ? "Jobs, newest first" : "Jobs, costliest first", report);
  if (options.needs_index()) AddSearchColumns(page, options, table);
  if (page.size() < all.size()) table.total_rows = std::ssize(all);
  if (!paging.limit) table.shown_rows = kShownJobs;
  return report;
}

}  // namespace purlin
