#include "commands/timeline/timeline_tables.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/diagnose/diagnosis.h"
#include "analysis/timeline/whole_timeline.h"
#include "base/strings.h"
#include "commands/time_kind_names.h"
#include "commands/timeline/row_names.h"
#include "report/row_writer.h"

namespace purlin {
namespace {

// So that the overview fits on a screen.
constexpr int64_t kShownTimelineRows = 8;

std::string_view NameOfKind(SliceKind kind) {
  constexpr auto kOfHost = std::to_array<std::string_view>({"ranges", "operators", "other calls"});
  static_assert(kTimeKinds + kOfHost.size() == kSliceKinds);
  const auto index = static_cast<size_t>(kind);
  return index < kTimeKinds ? kTimeKindNames[index] : kOfHost[index - kTimeKinds];
}

Cell NameOfAlignment(RankAlignment alignment) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"collectives", "own clock", "start", ""});
  return TextOrNull(kNames[static_cast<size_t>(alignment)]);
}

// "rank 3 is", "ranks 0-2, 7 are". A long list becomes a count.
std::string RanksAre(std::span<const int64_t> numbers) {
  constexpr size_t kLongestList = 60;
  const std::string list = ListRanges(numbers);
  if (numbers.size() == 1) return StrCat("Rank ", list, " is");
  return list.size() > kLongestList ? StrCat(Counted(std::ssize(numbers), "rank"), " are")
                                    : StrCat("Ranks ", list, " are");
}

std::string AlignmentText(const TimelineOverview& overview) {
  using enum RankAlignment;
  std::array<std::vector<int64_t>, 4> by_alignment;
  double error_ns = 0;
  bool tied_apart = false;
  for (const TimelineRank& rank : overview.ranks) {
    by_alignment[static_cast<size_t>(rank.alignment)].push_back(rank.number);
    if (rank.alignment == kCollectives) error_ns = std::max(error_ns, rank.clock_error_ns);
    tied_apart = tied_apart || (rank.tied_to && rank.alignment != kCollectives);
  }
  const auto& [tied, own_clock, start, no_times] = by_alignment;
  std::vector<std::string> sentences;
  if (!tied.empty()) {
    sentences.push_back(StrCat(RanksAre(tied), " aligned by their collectives, to within ",
                               HumanDuration(error_ns), " at nine in ten of them."));
  }
  if (tied.size() + own_clock.size() + start.size() > std::max<size_t>(1, tied.size())) {
    sentences.emplace_back(tied.empty() ? "No collective ties the ranks, so they cannot be aligned."
                                        : "No collective ties the others to those.");
    if (!own_clock.empty())
      sentences.push_back(StrCat(RanksAre(own_clock), " drawn by the recorded clock."));
    if (!start.empty()) {
      sentences.push_back(
          StrCat(RanksAre(start), " moved to the start, since the recorded clock lies far off."));
    }
    if (tied_apart) sentences.emplace_back("Ranks that share a collective move together.");
  }
  if (!no_times.empty()) sentences.push_back(StrCat(RanksAre(no_times), " without times."));
  return Join(sentences, " ");
}

std::string PathText(const TimelineOverview& overview) {
  std::string text = overview.steps == 0
                         ? "No steps are marked, so it leads through the whole recording"
                         : StrCat("It leads through ", Counted(overview.steps, "steady step"));
  if (overview.ranks.size() > 1) {
    StrAppend(&text, " of rank ", overview.path_rank, ", which has the median step");
  }
  if (std::ranges::find(overview.ranks, overview.path_rank, &TimelineRank::number)->tied_to)
    text += ". At each collective it passes to the rank that arrived last";
  text += ".";
  if (overview.ranks.size() > 1)
    text += " The diagnosis gives the mean step of all ranks, which can be longer or shorter.";
  if (!overview.has_calls) text += " No launch calls were recorded, so idle time has no cause.";
  if (std::abs(overview.replay_error_percent) > Diagnosis::kMaxReplayErrorPercent) {
    text += absl::StrFormat(" The replay misses the step by %.0f%%, so the path is uncertain.",
                            std::abs(overview.replay_error_percent));
  }
  return text;
}

void AddTimelineNotes(const Workload& workload, const TimelineOverview& overview, Report& report) {
  Table& notes = report.AddTable("timeline_notes", "Reading the timeline",
                                 {{"Topic"}, {"Text", Style::kProse}});
  notes.view = "labelled";
  if (workload.jobs.size() > 1) {
    notes.rows.push_back({"job", StrCat("This is ", workload.jobs[0].name, ", the first of ",
                                        Counted(std::ssize(workload.jobs), "job"), ".")});
  }
  if (std::string text = AlignmentText(overview); !text.empty())
    notes.rows.push_back({"alignment", std::move(text)});
  if (!overview.parts.empty()) notes.rows.push_back({"critical path", PathText(overview)});
  if (overview.under_counters) {
    notes.rows.push_back(
        {"counters",
         "These times were taken while counters were read. Kernels then run one at a time, and "
         "the gaps between them are the profiler's."});
  }
}

RowWriter& WritePlacedSlice(const PlacedSlice& placed, RowWriter& rows) {
  const bool of_rank = placed.row.of == TimelineRow::Of::kLane;
  return rows.Next()
      .Show("Slice", StrCat(of_rank ? StrCat(placed.row.rank) : "path", ":", placed.slice.id))
      .Show("Row", NameOfRow(placed.row))
      .Keep("Rank", placed.row.rank)
      .Show("Kind", NameOfKind(placed.slice.kind))
      .Show("Name", TextOrNull(placed.name))
      .Show("Start(ns)", placed.slice.start)
      .Show("Duration(ns)", placed.slice.busy_ns, Style::kNanoseconds);
}

// A page makes the names in a report distinct. A kernel's short name among them would pass for
// another kernel, and spoil how the other views show that one.
void MoveNamesApart(const StringPool& names, Report& report) {
  Table& slices = *report.FindTable("timeline_slices");
  const size_t column = slices.FindColumn("Name").value_or(0);
  for (Row& row : slices.rows) row[column] = names.Find(row[column].text());
  RowWriter rows(report, "timeline_names", "Names of slices");
  for (size_t i = 0; i < names.size(); ++i) rows.Next().Show("Name", names[i]);
}

}  // namespace

void AddTimelineOverview(const Workload& workload, int64_t length_ns,
                         const TimelineOverview& overview, Report& report) {
  int64_t path_ns = 0;
  for (const TimelineRank& rank : overview.ranks) path_ns += rank.critical_ns;
  RowWriter(report, "timeline", "Timeline")
      .Next()
      .Show("Length(ns)", length_ns, Style::kNanoseconds)
      .Show("Ranks", overview.ranks.size())
      .Show("Steps", overview.steps)
      .Show("Critical(ns)", path_ns, Style::kNanoseconds)
      .Keep("Path_Rank", overview.path_rank)
      .Keep("Job", TextOrNull(workload.jobs[0].name));
  AddTimelineNotes(workload, overview, report);

  RowWriter ranks(report, "timeline_ranks", "Ranks");
  ranks.table().shown_rows = kShownTimelineRows;
  for (const TimelineRank& rank : overview.ranks) {
    ranks.Next()
        .Show("Rank", rank.number, Style::kIdentifier)
        .Show("Host", TextOrNull(rank.host))
        .Show("Start(ns)", rank.start_ns, Style::kNanoseconds)
        .Show("Length(ns)", rank.length_ns, Style::kNanoseconds)
        .Show("Critical(ns)", rank.critical_ns, Style::kNanoseconds)
        .Show("Aligned_By", NameOfAlignment(rank.alignment))
        .Keep("Tied_To", rank.tied_to)
        .Show("Clock_Error(ns)", std::round(rank.clock_error_ns), Style::kNanoseconds);
  }

  RowWriter parts(report, "timeline_path", "On the critical path");
  parts.table().shown_rows = kShownTimelineRows;
  for (const TimelineOverview::Part& part : overview.parts) {
    parts.Next()
        .Show("Kind", NameOfKind(SliceKindOf(part.kind)))
        .Show("Name", TextOrNull(part.name), Style::kName)
        .Show("Time(ns)", part.ns, Style::kNanoseconds)
        .Show("Percent", 100.0 * static_cast<double>(part.ns) / static_cast<double>(path_ns));
  }

  if (workload.jobs.size() < 2) return;
  RowWriter jobs(report, "timeline_jobs", "Jobs");
  jobs.table().hidden = true;
  for (const JobShards& job : workload.jobs) jobs.Next().Show("Job", job.name);
}

void AddTimelineLanes(std::span<const TimelineLane> lanes, Report& report) {
  Table& table = report.AddTable("timeline_lanes", "Lanes",
                                 {{"Row"}, {"Of"}, {"Name"}, {"Depth"}, {"Slices"}});
  for (const TimelineLane& lane : lanes) {
    table.rows.push_back({NameOfRow(lane.row), lane.role == LaneRole::kStream ? "stream" : "thread",
                          lane.name, lane.depth, lane.slices});
  }
}

void AddTimelineView(std::span<const TimelineRow> rows, int level, const TimelineView& view,
                     Report& report) {
  RowWriter(report, "timeline_view", "Resolution")
      .Next()
      .Show("Cell(ns)", int64_t{1} << level, Style::kNanoseconds);
  Table& table = report.AddTable("timeline_slices", "Slices",
                                 {{"Row"},
                                  {"Start(ns)"},
                                  {"Duration(ns)", Style::kNanoseconds},
                                  {"Kind", Style::kName},
                                  {"Name", Style::kName},
                                  {"Id", Style::kIdentifier},
                                  {"Link", Style::kIdentifier, true},
                                  {"Rank", Style::kIdentifier, true},
                                  {"Count"},
                                  {"Busy(ns)", Style::kNanoseconds}});
  table.shown_rows = 5 * kShownTimelineRows;
  table.note = "A row with a count sums the slices of one kind in a cell, and names the longest.";
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::string row = NameOfRow(rows[i]);
    for (const LaneSlice& slice : view.rows[i]) {
      table.rows.push_back({row, slice.start, slice.end - slice.start, NameOfKind(slice.kind),
                            TextOrNull(view.names[slice.name]), slice.id, slice.link, slice.rank,
                            slice.summed ? slice.count : kNullInt,
                            slice.summed ? slice.busy_ns : kNullInt});
    }
  }
}

void AddSliceDetails(const SliceDetails& details, Report& report) {
  RowWriter itself(report, "timeline_slice", "Slice");
  WritePlacedSlice(details.itself, itself)
      .Keep("Kernel_Name", TextOrNull(details.kernel))
      .Keep("Dispatch", details.dispatch)
      .Keep("Bytes", details.bytes)
      .Keep("Operator", TextOrNull(details.operator_name))
      .Keep("Shapes", TextOrNull(details.shapes))
      .Keep("Range", TextOrNull(details.range))
      .Keep("Module", TextOrNull(details.module))
      .Keep("Python", TextOrNull(details.python))
      .Keep("Launched", details.launched);
  RowWriter linked(report, "timeline_linked",
                   details.launched == kNullInt ? "Launched by" : "It launched");
  for (const PlacedSlice& placed : details.linked) WritePlacedSlice(placed, linked);
}

absl::Status AddWholeTimeline(const Workload& workload, Timeline& timeline, Report& report) {
  ASSIGN_OR_RETURN(const TimelineOverview overview, timeline.Overview());
  ASSIGN_OR_RETURN(const WholeTimeline whole, WholeTimeline::Of(timeline, overview));
  const size_t first = report.tables.size();
  AddTimelineOverview(workload, timeline.length_ns(), overview, report);
  RowWriter saved(report, "timeline_saved", "Ranks in the file");
  for (const int rank : whole.ranks) saved.Next().Show("Rank", rank);
  AddTimelineLanes(whole.lanes, report);
  AddTimelineView(whole.rows, whole.level, whole.view, report);
  MoveNamesApart(whole.view.names, report);
  for (size_t i = first; i < report.tables.size(); ++i) report.tables[i].hidden = true;
  return absl::OkStatus();
}

}  // namespace purlin
