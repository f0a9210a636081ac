#include "commands/compare/tables.h"

#include <algorithm>
#include <span>

#include "commands/compare/cause_tables.h"
#include "commands/compare/phrases.h"
#include "commands/compare/program_tables.h"
#include "report/row_writer.h"

namespace purlin {
namespace {

double InMilliseconds(double nanoseconds) { return nanoseconds / 1e6; }

Column SourceColumn(std::span<const Comparison> comparisons) {
  return {"Source", Style::kPlain, comparisons.size() == 1};
}

void AddTotals(std::span<const Comparison> comparisons, const std::string& baseline,
               Report& report) {
  RowWriter rows(report, "comparison", "Elapsed GPU time, " + TimeUnitLabel(*comparisons[0].run));
  rows.table().hidden = true;
  for (const Comparison& each : comparisons) {
    const ComparedRun& run = *each.run;
    rows.Next()
        .Show("Source", run.name)
        .Show("Baseline", baseline)
        .Show("Verdict", NameOf(each.change.verdict))
        .Show("Baseline(ms)", InMilliseconds(each.before.elapsed()))
        .Show("Candidate(ms)", InMilliseconds(run.times.elapsed()))
        .Show("Change(ms)", InMilliseconds(each.added_ns()), Style::kChange)
        .Show("Change(%)", each.change.percent, Style::kChange)
        .Show("Low(%)", each.change.low, Style::kChange)
        .Show("High(%)", each.change.high, Style::kChange)
        .Show("Baseline_Runs", each.baseline_runs)
        .Show("Per_Step", run.by_steps)
        .Show("Under_Counters", run.conditions.under_counters)
        .Show("Work_Ratio", run.rate ? Cell(run.rate->work_ratio) : Cell());
  }
}

void AddBreakdown(std::span<const Comparison> comparisons, Report& report) {
  Table& table =
      report.AddTable("breakdown", "The change in parts, " + TimeUnitLabel(*comparisons[0].run),
                      {SourceColumn(comparisons),
                       {"Part"},
                       {"Change(ms)", Style::kChange},
                       {"Of_Baseline(%)", Style::kChange}});
  table.note = "The parts add up. A negative one saved time.";
  table.hidden = std::ranges::all_of(comparisons, [](const auto& each) {
    return each.change.verdict == Verdict::kSame || each.run->conditions.host_only;
  });
  for (const Comparison& each : comparisons) {
    for (const auto& [part, added] : NamedParts(each.breakdown))
      table.rows.push_back(
          {each.run->name, part, InMilliseconds(added), 100 * added / each.before.elapsed()});
  }
}

}  // namespace

absl::Status AddComparisonTables(const ComparisonResult& result, KernelTables kernels,
                                 Report& report) {
  const std::span<const Comparison> comparisons = result.comparisons;
  const std::string baseline = BaselineName(*result.runs);
  AddTotals(comparisons, baseline, report);
  AddBreakdown(comparisons, report);
  AddCauseTables(result, report);
  AddProgramTable(result, report);
  const size_t first_of_kernels = report.tables.size();
  RETURN_IF_ERROR(std::move(kernels).AddTo(report, baseline, TimeUnitLabel(*comparisons[0].run)));
  // Scripts still find them, and people see them if there is nothing else to see.
  const auto has_parts = [](const ProgramChanges& changes) { return !changes.parts.empty(); };
  if (std::ranges::any_of(result.program_changes, has_parts)) {
    for (size_t i = first_of_kernels; i < report.tables.size(); ++i) report.tables[i].hidden = true;
  }
  return absl::OkStatus();
}

}  // namespace purlin
