#include "base/strings.h"
#include "commands/report/cells.h"
#include "commands/report/tables.h"

namespace purlin {
namespace {

std::string NoteOnSteps(const JobSteps& steps) {
  std::string note;
  if (const MergedStep& steady = steps.steady; steps.steps.size() > 1) {
    note = absl::StrFormat("Warm-up aside, time per step: %s; kernels per step: %.6g. ",
                           HumanDuration(steady.Mean(steady.totals.timeline().elapsed_ns())),
                           steady.Mean(steady.totals.launches()));
  }
  if (steps.partial_steps > 0) {
    StrAppend(&note, "Left out: ", Counted(steps.partial_steps, "step"),
              " that the trace holds only a part of. ");
  }
  if (steps.placed_by_gpu_time) note += "Kernels whose launch was not traced count where they ran.";
  return note;
}

}  // namespace

void AddStepTables(const JobSteps& steps, const ReportOptions& options, Report& report) {
  RowWriter rows(report, "steps", steps.ranks > 1 ? "Steps of a Mean Rank" : "Steps");
  rows.table().shown_rows = kShownReportRows;
  rows.table().note = NoteOnSteps(steps);
  for (const MergedStep& step : steps.steps) {
    const pb::Timeline& timeline = step.totals.timeline();
    rows.Next();
    if (!step.job.empty()) rows.Show("Job", step.job);
    rows.Show("Step", step.name)
        .Keep("Ranks", step.totals.count())
        .ShowTime("Time(ns)", step.Mean(timeline.elapsed_ns()))
        .ShowTime("Busy(ns)", step.Mean(timeline.busy_ns()))
        .ShowTime("Exposed_Comm(ns)", step.Mean(timeline.exposed_communication_ns()))
        .ShowTime("Host(ns)", step.Mean(step.totals.host_ns()))
        .Show("Kernels", WholeIfExact(step.Mean(step.totals.launches())))
        .Show("Warm_Up", step.IsWarmUp());
    ShowSpread(rows, step.elapsed_ns, step.elapsed_ns.ranks);
  }

  RowWriter kernels(report, "step_kernels", "Kernels per Step");
  kernels.table().shown_rows = kShownReportRows;
  kernels.table().hidden = options.analysis.step_ranges.empty();
  for (const StepKernel& kernel : steps.kernels) {
    kernels.Next()
        .Show("Kernel_Name", kernel.name, Style::kName)
        .Show("Count_per_Step", kernel.launches)
        .ShowTime("Time_per_Step(ns)", kernel.time_ns)
        .Show("Percent", kernel.percent);
  }
}

}  // namespace purlin
