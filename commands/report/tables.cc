#include "commands/report/tables.h"

#include "base/strings.h"
#include "commands/diagnose/diagnosis_tables.h"
#include "commands/diagnostics.h"
#include "report/table_choice.h"

namespace purlin {
namespace {

// Below the last table that people see.
void ListHiddenTables(Report& report) {
  std::vector<std::string> hidden;
  Table* last = &report.tables.front();
  for (Table& table : report.tables) {
    if (!table.hidden) last = &table;
    if (table.hidden) hidden.push_back(table.id);
  }
  StrAppend(&last->note, last->note.empty() ? "" : "\n", "More with --table: ", Join(hidden, " "));
}

}  // namespace

absl::StatusOr<Report> TraceReport(const DiagnosedTrace& found, const ReportOptions& options) {
  const TraceAnalysis& trace = found.trace;
  Report report;
  if (options.full_diagnosis && !found.jobs.empty()) {
    AddDiagnosisTables(found.jobs, report);
  } else {
    AddShortDiagnosis(found.jobs, report);
  }
  AddTimelineTables(trace, report);
  AddIdleCauses(trace, report);
  AddMemoryTable(trace, report);
  AddStepTables(trace.steps, options, report);
  AddOperatorTables(trace, options, report);
  AddOperatorTree(trace, report);
  AddModuleTree(trace, report);
  AddCallStacks(trace, report);
  AddKernelTables(trace, options, report);
  AddShapeTables(found, options, report);
  AddRangeTables(trace, options, report);
  AddCollectiveTables(trace.collectives, options, report);
  const std::vector<std::string>& step_ranges = options.analysis.step_ranges;
  if (trace.steps.steps.empty() && trace.steps.partial_steps == 0 && !step_ranges.empty()) {
    report.warnings.push_back(StrCat("no range named '", Join(step_ranges, "' or '"),
                                     "' launched a kernel, so there are no steps"));
  }
  AddDiagnostics(trace.diagnostics, report);
  if (options.tables.empty()) {
    ListHiddenTables(report);
  } else {
    RETURN_IF_ERROR(KeepTables(options.tables, report));
  }
  return report;
}

}  // namespace purlin
