#include "commands/compare/tables.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "base/strings.h"
#include "commands/compare/cause_tables.h"
#include "commands/compare/phrases.h"
#include "commands/compare/program_tables.h"
#include "report/row_writer.h"

namespace purlin {
namespace {

constexpr int64_t kShownChanges = 15;
constexpr int64_t kShownKernels = 10;
constexpr size_t kFiguresInCell = 6;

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

const char* PairedBy(const Rename& rename) {
  return rename.paired_by == Rename::By::kOperator ? "operator and shape" : "family and position";
}

std::string EvidenceText(const KernelChange& kernel) {
  if (kernel.attribution.cause != Attribution::Cause::kNone) return DescribeAttribution(kernel);
  const bool unchanged = kernel.change.verdict == Verdict::kSame && kernel.evidence &&
                         kernel.evidence->figures.empty();
  return unchanged ? "" : DescribeEvidence(kernel, kFiguresInCell);
}

void AddChanges(std::span<const Comparison> comparisons, Report& report) {
  Table& table = report.AddTable("changes", "Kernels, per launch",
                                 {SourceColumn(comparisons),
                                  {"Kernel_Name", Style::kName},
                                  {"Verdict"},
                                  {"Before(ns)", Style::kNanoseconds},
                                  {"After(ns)", Style::kNanoseconds},
                                  {"Change(%)", Style::kChange},
                                  {"Low(%)", Style::kChange, true},
                                  {"High(%)", Style::kChange, true},
                                  {"Launches_Before", Style::kPlain, true},
                                  {"Launches_After", Style::kPlain, true},
                                  {"Total_Change(ms)", Style::kChange},
                                  {"Share(%)"},
                                  {"Was", Style::kName, true},
                                  {"Paired_By", Style::kPlain, true},
                                  {"Evidence", Style::kProse, true},
                                  {"Mean_Before(ns)", Style::kNanoseconds, true},
                                  {"Mean_After(ns)", Style::kNanoseconds, true}});
  table.note =
      "Before and After are trimmed means, so they can differ from sum over count: each rank's "
      "slowest few launches are cut down to the next slowest, and with steps, set-up is left out.";
  std::vector<std::pair<const Comparison*, const KernelChange*>> rows;
  for (const Comparison& each : comparisons) {
    for (const KernelChange& kernel : each.kernels) rows.emplace_back(&each, &kernel);
  }
  std::ranges::stable_sort(rows, {}, [](const auto& row) {
    const bool same = row.second->change.verdict == Verdict::kSame;
    return std::pair(same, same ? -row.second->after.total : -std::abs(row.second->added_ns()));
  });
  int64_t changed = 0;
  for (const auto& [comparison, kernel] : rows) {
    const auto time = [](const RunKernel& side) {
      return side.launches > 0 ? Cell(side.per_launch) : Cell();
    };
    const Change& change = kernel->change;
    const std::optional<Rename>& rename = kernel->rename;
    changed += change.verdict != Verdict::kSame ? 1 : 0;
    table.rows.push_back(
        {comparison->run->name, kernel->name, NameOf(change.verdict), time(kernel->before),
         time(kernel->after), change.percent, change.low, change.high,
         WholeIfExact(kernel->before.launches), WholeIfExact(kernel->after.launches),
         InMilliseconds(kernel->added_ns()),
         100 * kernel->after.total / comparison->run->times.busy(),
         rename ? Cell(rename->old_name) : Cell(), rename ? Cell(PairedBy(*rename)) : Cell(),
         TextOrNull(EvidenceText(*kernel)), kernel->before.total / kernel->before.launches,
         kernel->after.total / kernel->after.launches});
  }
  table.shown_rows = std::clamp<int64_t>(changed + 3, kShownKernels, kShownChanges);
  table.hidden = rows.empty();
}

void AddDetails(std::span<const Comparison> comparisons, Report& report) {
  Table& figures = report.AddTable("evidence", "Evidence, for a mean launch",
                                   {SourceColumn(comparisons),
                                    {"Kernel_Name", Style::kName},
                                    {"Figure"},
                                    {"Before"},
                                    {"After"},
                                    {"Change(%)", Style::kChange}});
  Table& pairs = report.AddTable("renamed", "Kernels paired under another name",
                                 {SourceColumn(comparisons),
                                  {"Was", Style::kName},
                                  {"Kernel_Name", Style::kName},
                                  {"Paired_By"}});
  for (const Comparison& each : comparisons) {
    for (const KernelChange& kernel : each.kernels) {
      if (kernel.rename)
        pairs.rows.push_back(
            {each.run->name, kernel.old_name(), kernel.name, PairedBy(*kernel.rename)});
      if (!kernel.evidence) continue;
      for (const ChangedFigure& figure : kernel.evidence->figures)
        figures.rows.push_back({each.run->name, kernel.name, figure.name,
                                FormatFigure(figure.before, figure.unit),
                                FormatFigure(figure.after, figure.unit), figure.change_percent});
    }
  }
  for (Table* table : {&figures, &pairs}) {
    table->hidden = table->rows.empty();
    table->shown_rows = kShownChanges;
  }
}

void AddSideBySide(std::span<const Comparison> comparisons, const std::string& baseline,
                   Report& report) {
  std::vector<Column> columns = {{"Kernel_Name", Style::kName}, {"Sum_0(ns)", Style::kNanoseconds}};
  std::string key = "0 is " + baseline;
  std::map<std::string_view, std::vector<double>> totals;
  for (size_t i = 1; i <= comparisons.size(); ++i) {
    columns.push_back({StrCat("Sum_", i, "(ns)"), Style::kNanoseconds});
    StrAppend(&key, ", ", i, " is ", comparisons[i - 1].run->name);
    for (const KernelChange& kernel : comparisons[i - 1].kernels) {
      const auto row = [&](std::string_view name) -> std::vector<double>& {
        return totals.try_emplace(name, comparisons.size() + 1, kNullDouble).first->second;
      };
      if (kernel.before.launches > 0) row(kernel.old_name())[0] = kernel.before.total;
      if (kernel.after.launches > 0) row(kernel.name)[i] = kernel.after.total;
    }
  }
  Table& table =
      report.AddTable("kernels", "Kernel time side by side, " + TimeUnitLabel(*comparisons[0].run),
                      std::move(columns));
  for (const auto& [name, times] : totals) {
    Row& row = table.rows.emplace_back(Row{name});
    row.insert(row.end(), times.begin(), times.end());
  }
  std::ranges::stable_sort(table.rows, {}, [](const Row& row) {
    double longest = 0;
    for (const Cell& cell : row) longest = std::fmax(longest, cell.number());
    return -longest;
  });
  table.note = key + ".";
  table.hidden = comparisons.size() == 1;
  table.shown_rows = kShownKernels;
}

}  // namespace

void AddComparisonTables(const ComparisonResult& result, Report& report) {
  const std::span<const Comparison> comparisons = result.comparisons;
  const std::string baseline = BaselineName(*result.runs);
  AddTotals(comparisons, baseline, report);
  AddBreakdown(comparisons, report);
  AddCauseTables(result, report);
  AddProgramTable(result, report);
  const size_t first_of_kernels = report.tables.size();
  AddSideBySide(comparisons, baseline, report);
  AddChanges(comparisons, report);
  AddDetails(comparisons, report);
  // Scripts still find them, and people see them if there is nothing else to see.
  const auto has_parts = [](const ProgramChanges& changes) { return !changes.parts.empty(); };
  if (std::ranges::any_of(result.program_changes, has_parts)) {
    for (size_t i = first_of_kernels; i < report.tables.size(); ++i) report.tables[i].hidden = true;
  }
}

}  // namespace purlin
