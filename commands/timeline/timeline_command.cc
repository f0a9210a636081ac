// The command `timeline`: the ranks on one clock, and the views of them that the page asks for.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/missing_steps.h"
#include "commands/timeline/row_names.h"
#include "commands/timeline/timeline_tables.h"
#include "commands/trace_flags.h"

namespace purlin {
namespace {

// Several screens' worth. Together they bound the work and the size of one answer.
constexpr int64_t kMaxViewCells = 10'000;
constexpr int64_t kMaxCellsOfAllRows = 100'000;

struct TimelineFlags {
  TimelineOptions analysis;
  std::vector<TimelineRow> rows;
  int64_t from_ns = 0;
  std::optional<int64_t> to_ns;
  int64_t cells = 500;
  std::vector<TimelineRow> lanes_of;
  std::optional<SliceAddress> slice;
  std::optional<std::string> find;
  std::optional<int64_t> find_rank;
  bool whole = false;
};

BoundFlag::Parse RowsInto(std::vector<TimelineRow>& rows) {
  return [&rows](const std::string& list) -> absl::Status {
    for (const std::string_view name : Split(list, ',')) {
      ASSIGN_OR_RETURN(rows.emplace_back(), ParseRowName(Trim(name)));
    }
    return absl::OkStatus();
  };
}

void BindTimelineFlags(FlagSet& flags, TimelineFlags& options) {
  BindStepRangeFlag(flags, options.analysis.step_ranges);
  flags
      .AddParsed("--rows", "ROW,...",
                 "List the slices of these rows: path, steps, RANK, RANK.path or RANK.LANE",
                 RowsInto(options.rows))
      .Repeated();
  flags.Add("--from", options.from_ns, "NS", "With --rows: where the view begins (default 0)");
  flags.Add("--to", options.to_ns, "NS", "With --rows: where it ends (default: with the job)");
  flags
      .Add("--cells", options.cells, "N",
           "With --rows: sum short slices in at most this many cells (default 500)")
      .Range(1, kMaxViewCells);
  flags
      .AddParsed("--lanes", "RANK,...", "List the lanes of these ranks' streams and threads",
                 RowsInto(options.lanes_of))
      .Repeated();
  flags.AddParsed("--slice", "RANK:ID", "Describe a slice, with its launch or what it launched",
                  [&options](const std::string& text) -> absl::Status {
                    ASSIGN_OR_RETURN(options.slice, ParseSliceAddress(text));
                    return absl::OkStatus();
                  });
  flags.Add("--find", options.find, "NAME", "Describe the longest slice with this name");
  flags.Add("--find-rank", options.find_rank, "N", "With --find: look on this rank first")
      .Range(0, INT32_MAX);
  flags.Add("--whole", options.whole, "Give all rows, as finely as an HTML file holds them");
}

constexpr FlagTable<TimelineFlags> kTimelineFlags = {BindTimelineFlags};

absl::Status AnswerRows(const TimelineFlags& given, Timeline& timeline, Report& report) {
  const Interval window = {given.from_ns,
                           given.to_ns.value_or(std::max(given.from_ns, timeline.length_ns()))};
  if (window.end < window.start) return InvalidArgument("--to lies before --from");
  if (std::ssize(given.rows) * given.cells > kMaxCellsOfAllRows) {
    return InvalidArgument("--rows times --cells may be %d at most; ask for fewer of either",
                           kMaxCellsOfAllRows);
  }
  const int level = LevelFor(std::min(window.end - window.start, int64_t{1} << 53), given.cells);
  ASSIGN_OR_RETURN(const TimelineView view, timeline.View(given.rows, window, level));
  AddTimelineView(given.rows, level, view, report);
  return absl::OkStatus();
}

absl::Status AnswerLanes(const TimelineFlags& given, const Timeline& timeline, Report& report) {
  std::vector<TimelineLane> all;
  for (const TimelineRow& row : given.lanes_of) {
    if (row != TimelineRow{.rank = row.rank})
      return InvalidArgument("--lanes takes ranks, not '%s'", NameOfRow(row));
    ASSIGN_OR_RETURN(const std::vector<TimelineLane> lanes, timeline.LanesOf(row.rank));
    all.insert(all.end(), lanes.begin(), lanes.end());
  }
  AddTimelineLanes(all, report);
  return absl::OkStatus();
}

absl::Status AnswerSlice(const TimelineFlags& given, Timeline& timeline, Report& report) {
  if (given.slice && given.find) return InvalidArgument("give --slice or --find, not both");
  std::optional<SliceAddress> address = given.slice;
  if (given.find) {
    std::optional<int> rank;
    if (given.find_rank) rank = static_cast<int>(*given.find_rank);
    ASSIGN_OR_RETURN(address, timeline.Find(*given.find, rank));
  }
  if (!address) {
    report.AddTable("timeline_slice", "Slice", {{"Slice"}}).note = "No slice there has that name.";
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const SliceDetails details, timeline.Describe(*address));
  AddSliceDetails(details, report);
  return absl::OkStatus();
}

absl::StatusOr<Report> AnswerTimeline(const Workload& workload, const Flags& flags) {
  ASSIGN_OR_RETURN(const TimelineFlags given, kTimelineFlags.Read(flags));
  const bool asks = !given.rows.empty() || !given.lanes_of.empty() || given.slice || given.find;
  if (given.whole && asks)
    return InvalidArgument("an HTML file, like --whole, has all rows and takes no choice of them");
  ASSIGN_OR_RETURN(Timeline timeline, Timeline::Open(workload, given.analysis));
  Report report = {.warnings = workload.warnings};
  for (std::string& warning : timeline.Warnings()) report.warnings.push_back(std::move(warning));
  if (!asks) {
    ASSIGN_OR_RETURN(const TimelineOverview overview, timeline.Overview());
    if (overview.steps == 0) WarnOfMissingSteps("", given.analysis.step_ranges, report.warnings);
    if (!given.whole) AddTimelineOverview(workload, timeline.length_ns(), overview, report);
  }
  if (given.whole) RETURN_IF_ERROR(AddWholeTimeline(workload, timeline, report));
  if (!given.lanes_of.empty()) RETURN_IF_ERROR(AnswerLanes(given, timeline, report));
  if (!given.rows.empty()) RETURN_IF_ERROR(AnswerRows(given, timeline, report));
  if (given.slice || given.find) RETURN_IF_ERROR(AnswerSlice(given, timeline, report));
  return report;
}

}  // namespace

Command TimelineCommand() {
  CommandSpec spec = {
      .name = "timeline",
      .summary = "The ranks, streams and threads on one clock, with the critical path",
      .min_sources = 1,
      .flags = kTimelineFlags.specs(),
      .examples = {"purlin timeline traces/ --output-format html",
                   "purlin timeline traces/ --rows path,0,1 --from 0 --to 5000000 --cells 20",
                   "purlin timeline traces/ --find aten::item"}};
  return {.spec = std::move(spec).With(AnalysisFlags()),
          .analyze = AnswerTimeline,
          .prepare_for_page =
              [](Flags& flags) {
                return kTimelineFlags.Edit(flags,
                                           [](TimelineFlags& options) { options.whole = true; });
              },
          .answers_from_caches = true};
}

}  // namespace purlin
