// The command `diagnose`: why a step takes as long as it does, and what each fix would gain.

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "analysis/diagnose/diagnosis.h"
#include "analysis/diagnose/diagnosis_message.h"
#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/diagnose/diagnosis_tables.h"
#include "commands/diagnostics.h"
#include "commands/gpu_choice.h"
#include "commands/missing_steps.h"
#include "commands/timeline/with_timeline.h"
#include "commands/trace_flags.h"

namespace purlin {
namespace {

struct DiagnoseFlags {
  GpuChoice gpu;
  DiagnosisOptions analysis;
};

constexpr FlagTable<DiagnoseFlags> kDiagnoseFlags = {[](FlagSet& flags, DiagnoseFlags& options) {
  BindStepRangeFlag(flags, options.analysis.step_ranges);
  flags.Add("--gpu_arch_json_path", options.gpu.file, "FILE", "A GPU file whose peaks to use");
}};

Report ReportOfDiagnoses(std::span<const Diagnosis> jobs, const Diagnostics& diagnostics) {
  Report report;
  AddDiagnosisTables(jobs, report);
  AddDiagnostics(diagnostics, report);
  return report;
}

absl::StatusOr<Report> AnswerDiagnose(const Workload& workload, const Flags& flags) {
  ASSIGN_OR_RETURN(DiagnoseFlags given, kDiagnoseFlags.Read(flags));
  ASSIGN_OR_RETURN(given.analysis.device, ChosenDevice(given.gpu, flags));
  Diagnostics diagnostics;
  ASSIGN_OR_RETURN(const std::vector<Diagnosis> jobs,
                   Diagnose(workload, given.analysis, diagnostics));
  Report report = ReportOfDiagnoses(jobs, diagnostics);
  for (const Diagnosis& job : jobs) {
    if (job.gaps.no_steps) WarnOfMissingSteps(job.job, given.analysis.step_ranges, report.warnings);
  }
  RETURN_IF_ERROR(AddTimelineIfAsked(workload, flags, given.analysis.step_ranges, report));
  return report;
}

absl::StatusOr<Report> DiagnoseFromSummary(const pb::Summary& summary) {
  Diagnostics diagnostics;
  const std::optional<Diagnosis> job = DiagnosisIn(summary, &diagnostics);
  if (!job) return NotFound("the summary has no diagnosis");
  return ReportOfDiagnoses({&*job, 1}, diagnostics);
}

}  // namespace

Command DiagnoseCommand() {
  CommandSpec spec = {
      .name = "diagnose",
      .summary = "Why a step takes as long as it does, and what each fix would gain",
      .min_sources = 1,
      .flags = kDiagnoseFlags.specs(),
      .examples = {"purlin diagnose traces/",
                   "purlin diagnose app_results.db --step-range timestep"}};
  return {.spec = std::move(spec).With(WithTimelineFlags()).With(AnalysisFlags()),
          .analyze = AnswerDiagnose,
          .from_summary = DiagnoseFromSummary,
          .prepare_for_page = AskForTimeline};
}

}  // namespace purlin
