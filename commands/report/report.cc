#include "commands/report/report.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/collectives/collective_tables.h"
#include "analysis/operators/ranges.h"
#include "analysis/operators/rank_operators.h"
#include "analysis/perfetto/export.h"
#include "analysis/simulate/chosen_device.h"
#include "base/strings.h"
#include "commands/diagnostics.h"
#include "commands/report/profile_tables.h"
#include "commands/report/step_tables.h"

namespace purlin {
namespace {

constexpr std::string_view kTopOfTree = "range_tree_top";

struct Request {
  ProfileOptions profile;
  TableOptions tables;
  std::vector<std::string> step_ranges;
  bool collectives = true;
};

absl::StatusOr<Request> RequestOf(const Flags& flags) {
  Request request = {.profile = {.include_unlinked = flags.Has("include_unlinked_kernels")},
                     .tables = {.shows_kernels = flags.Has("enable_kernel_summary"),
                                .short_kernels = flags.Has("short_kernel_study"),
                                .simulates = !flags.Has("no-simulation"),
                                .origami_columns = flags.Has("enable-origami")},
                     .step_ranges = flags.Texts("step-range"),
                     .collectives = !flags.Has("disable_coll_analysis")};
  TableOptions& tables = request.tables;
  if (tables.origami_columns && !tables.simulates) {
    return InvalidArgument("--enable-origami asks for what --no-simulation leaves out");
  }
  ASSIGN_OR_RETURN(request.profile.device, DeviceNamedByFlags(flags));
  ASSIGN_OR_RETURN(const double short_us, flags.Number("short_kernel_threshold_us", 10, 0, 1e12));
  request.profile.short_kernel_ns = tables.short_kernels ? static_cast<int64_t>(1e3 * short_us) : 0;
  ASSIGN_OR_RETURN(tables.max_signatures, flags.Int("topk_ops", INT64_MAX, 1));
  ASSIGN_OR_RETURN(tables.max_shapes, flags.Int("topk_roofline_ops", INT64_MAX, 1));
  ASSIGN_OR_RETURN(tables.max_short_kernels, flags.Int("topk_short_kernels", INT64_MAX, 1));
  return request;
}

struct RankPart {
  const JobShards* job;
  RankOperators operators;
  SpanTree calls;
  RangeTotals ranges;
  StepsOfRank steps;
  std::vector<RankCollectives> collectives;
  Skips skips;
};

absl::StatusOr<RankPart> Reduce(const Request& request, const JobShards& job, const Rank& rank) {
  ASSIGN_OR_RETURN(const Activity activity, Activity::Of(rank));
  return RankPart{&job,
                  RankOperators::Of(job, rank, activity, request.profile),
                  SpanTree::OfOperators(activity, request.profile.include_unlinked),
                  RangeTotals::Of(activity, request.profile.include_unlinked),
                  StepsOfRank::Of(activity, request.step_ranges),
                  request.collectives ? RankCollectives::Of(job, rank, activity)
                                      : std::vector<RankCollectives>(),
                  activity.skips};
}

size_t RowsOfTop(bool has_operators) { return has_operators ? 12 : 30; }

// The costliest rows of a tree are a tree too, since no row costs more than its parent.
void ShowTopOfTree(size_t most, Report& report) {
  Table& whole = *report.FindTable("range_tree");
  most = std::min(most, whole.rows.size());
  const size_t sum = *whole.FindColumn("Sum(ns)");
  std::vector<size_t> order(whole.rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return whole.rows[i][sum].number(); });
  order.resize(most);
  std::ranges::sort(order);
  Table top = {.id = std::string(kTopOfTree),
               .title = whole.title,
               .columns = whole.columns,
               .note = StrCat("The costliest ", most, " of ",
                              Counted(std::ssize(whole.rows), "row"), ". ", whole.note)};
  for (const size_t row : order) top.rows.push_back(whole.rows[row]);
  whole.hidden = true;
  report.tables.insert(std::ranges::find(report.tables, whole.id, &Table::id), std::move(top));
}

// The terminal gives each fact once: a table yields to another that says more.
void HideRepeats(const Request& request, bool has_operators, Report& report) {
  const auto hide = [&](std::string_view id) {
    if (Table* table = report.FindTable(id)) table->hidden = true;
  };
  hide("operator_tree");
  if (request.step_ranges.empty()) hide("step_kernels");
  const Table& tree = *report.FindTable("range_tree");
  const auto is_label = [&](const Row& row) {
    const Cell& name = tree.At(row, "Range");
    return name.is_text() && name.text() != "ProfilerStep";
  };
  if (std::ranges::none_of(tree.rows, is_label)) hide("range_tree");
  if (has_operators || tree.hidden) hide("ranges");
  if (const size_t most = RowsOfTop(has_operators); !tree.hidden && tree.rows.size() > most) {
    ShowTopOfTree(most, report);
  }

  std::vector<std::string> hidden;
  Table* last = nullptr;
  for (Table& table : report.tables) {
    if (!table.hidden) last = &table;
    if (table.hidden) hidden.push_back(table.id);
  }
  StrAppend(&last->note, last->note.empty() ? "" : "\n", "More with --table: ", Join(hidden, " "));
}

absl::Status KeepTables(std::span<const std::string> ids, Report& report) {
  std::deque<Table> kept;
  for (const std::string& id : ids) {
    const auto is_named = [&](const Table& table) { return EqualsIgnoringCase(table.id, id); };
    if (std::ranges::any_of(kept, is_named)) continue;
    const auto found = std::ranges::find_if(report.tables, is_named);
    if (found == report.tables.end()) {
      std::vector<std::string> known;
      known.reserve(report.tables.size());
      for (const Table& table : report.tables) known.push_back(table.id);
      return NotFound("this report has no table '%s'; it has %s", id, Join(known, ", "));
    }
    Table& table = kept.emplace_back(*found);
    table.hidden = false;
    table.shown_rows = kAllRows;
  }
  report.tables = std::move(kept);
  return absl::OkStatus();
}

absl::Status NoKernelTimes(const Workload& workload, const Diagnostics& diagnostics) {
  std::vector<std::string> files;
  for (const JobShards& job : workload.jobs) {
    for (const RankShards& rank : job.ranks) {
      for (const ShardRef& shard : rank.shards) files.push_back(shard.path);
    }
  }
  const std::vector<std::string> causes = diagnostics.Warnings();
  return FailedPrecondition("no kernel times in %s; %s", ListSome(files, 3),
                            causes.empty() ? "record a kernel trace" : ListSome(causes, 3));
}

absl::StatusOr<Report> MakeReport(const Workload& workload, const Request& request,
                                  const Flags& flags) {
  Diagnostics diagnostics;
  OperatorProfiler profiler;
  SpanTree calls;
  RangeTotals ranges;
  StepTables steps;
  CollectiveMatcher matcher;
  RETURN_IF_ERROR(ScanRanks<RankPart>(
      workload, &diagnostics,
      [&](const JobShards& job, const Rank& rank) { return Reduce(request, job, rank); },
      [&](RankPart part) {
        const JobShards& job = *part.job;
        for (const pb::Skip& skip : part.skips) diagnostics.Add(job, skip);
        calls.Merge(part.calls, job.weight);
        ranges.Merge(part.ranges, job.weight);
        steps.Add(job.name, part.operators.time.rank, part.steps);
        for (const RankCollectives& member : part.collectives) RETURN_IF_ERROR(matcher.Add(member));
        return profiler.Add(std::move(part.operators));
      }));
  ASSIGN_OR_RETURN(const OperatorProfile profile, std::move(profiler).Finish());
  if (profile.timeline.busy_ns() == 0) return NoKernelTimes(workload, diagnostics);
  ASSIGN_OR_RETURN(MatchedCollectives collectives, std::move(matcher).Finish());

  Report report;
  AddTimelineTables(profile, report);
  steps.AddTo(report);
  AddOperatorTables(profile, request.tables, report);
  if (calls.has_work()) calls.AddTable("operator_tree", "Operator Call Tree", "Operator", report);
  AddKernelTables(profile, request.tables, report);
  AddShapeTables(profile, request.tables, report);
  ranges.AddTables(report);
  RETURN_IF_ERROR(
      AddCollectiveTables(std::move(collectives), flags.Has("detailed_analysis"), report));
  if (steps.empty() && !steps.has_partial_steps() && !request.step_ranges.empty()) {
    report.warnings.push_back(StrCat("no range named '", Join(request.step_ranges, "' or '"),
                                     "' launched a kernel, so there are no steps"));
  }
  AddDiagnostics(diagnostics, report);
  const bool has_operators = ShareWithOperators(profile) > 0;
  if (flags.Has("table")) {
    const auto is_top = [](const std::string& id) { return EqualsIgnoringCase(id, kTopOfTree); };
    if (std::ranges::any_of(flags.Texts("table"), is_top)) {
      ShowTopOfTree(RowsOfTop(has_operators), report);
    }
    RETURN_IF_ERROR(KeepTables(flags.Texts("table"), report));
  } else {
    HideRepeats(request, has_operators, report);
  }
  return report;
}

}  // namespace

absl::StatusOr<Report> ReportAnalysis(Workload workload, const Flags& flags) {
  ASSIGN_OR_RETURN(const Request request, RequestOf(flags));
  std::optional<Attachment> trace;
  if (flags.Has("perfetto-trace")) {
    ASSIGN_OR_RETURN(trace, PerfettoTrace(workload, flags.Texts("perfetto-ranks")));
  }
  for (JobShards& job : workload.jobs) {
    ASSIGN_OR_RETURN(job.expected_ranks, flags.Int("world_size", job.expected_ranks, 1, kMaxRanks));
  }
  ASSIGN_OR_RETURN(Report report, MakeReport(workload, request, flags));
  if (trace) report.attachments.push_back(*std::move(trace));
  return report;
}

}  // namespace purlin
