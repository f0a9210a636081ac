#include "analysis/kernels/analyze.h"

#include <algorithm>
#include <memory>

#include "analysis/kernels/dispatch_list.h"
#include "analysis/kernels/duration_histogram.h"
#include "analysis/kernels/kernel_choice.h"
#include "analysis/kernels/survey.h"
#include "analysis/metrics/counter_report.h"
#include "commands/diagnostics.h"

namespace purlin {
namespace {

// What the flags ask for, of the tables that need no counters and of those that do.
struct Wanted {
  bool dispatches = false;
  bool system = false;
  bool samples = false;
  bool metrics = false;
  bool by_name = false;  // so that it is an error if the source cannot answer

  Wanted(const Flags& flags, const std::optional<OperatorChoice>& operators) {
    if (operators && operators->only_list) return;
    dispatches = flags.Has("list-stats");
    system = flags.Has("specs");
    if (dispatches || system) return;
    by_name = metrics = flags.Has("explain");
    if (metrics) return;
    by_name = flags.Has("block");
    dispatches = system = samples = metrics = !by_name;
    for (const std::string& block : flags.Texts("block")) {
      const auto is = [&](std::initializer_list<std::string_view> names) {
        return std::ranges::count(names, Lower(block)) > 0;
      };
      if (is({"1", "1.1", "sysinfo"})) {
        system = true;
      } else if (is({"21", "21.1", "pc_sampling"})) {
        samples = true;
      } else if (is({"0", "0.2", "topstats"})) {
        dispatches = true;
      } else if (!is({"0.1"})) {
        metrics = true;
      }
    }
    dispatches |= flags.Has("dispatch") || flags.Has("per-kernel");
  }
};

// Why a group of ranks has no metrics, or nothing if it has.
std::string WhyNoMetrics(const GpuGroup& group) {
  if (group.counters.empty()) {
    return "no hardware counters were recorded: they need rocprof-compute profile or rocprofv3 "
           "--pmc";
  }
  if (group.gpu.arch.empty()) {
    return "the counters come with no sysinfo.csv or agent info, so name the GPU with --arch";
  }
  if (group.gpu.arch.starts_with("gfx115") ||
      std::ranges::count(MetricArchitectures(), group.gpu.arch) > 0)
    return "";
  return StrCat("metrics are defined for ", Join(MetricArchitectures(), ", "), ", and not for ",
                group.gpu.arch);
}

absl::Status AddMetricsOfGroups(const Survey& survey, const LaunchChoice& choice,
                                const Flags& flags, bool by_name, Report& report) {
  std::vector<const GpuGroup*> groups;
  std::string reason;
  std::vector<std::string> gaps;
  for (const GpuGroup& group : survey.groups) {
    const auto ran_here = [&](const PickedKernel& kernel) {
      return group.shapes.contains(kernel.name);
    };
    if (std::ranges::none_of(choice.kernels, ran_here)) continue;
    const std::string why = WhyNoMetrics(group);
    if (why.empty()) groups.push_back(&group);
    if (why.empty() || (group.counters.empty() && !reason.empty())) continue;
    reason = why;
    if (group.counters.empty()) continue;
    const std::string& job = group.ranks.front().job->name;
    gaps.push_back(StrCat("no metrics for ", Counted(std::ssize(group.ranks), "rank"),
                          job.empty() ? "" : ", first in ", job, ": ", why));
  }
  for (const std::string& gap : gaps) {
    // Beside the metrics of other ranks, these could be taken to be included.
    if (!groups.empty()) report.warnings.push_back(gap);
    StrAppend(&report.FindTable("0.1")->note, "\nThere are ", gap, ".");
  }
  if (groups.empty() && by_name) {
    return FailedPrecondition("there are no metrics: %s%s%s", reason,
                              report.warnings.empty() ? "" : "; ", ListSome(report.warnings, 3));
  }

  std::set<std::string> suffixes;
  for (const GpuGroup* group : groups) {
    std::string suffix = groups.size() > 1 ? "@" + group->gpu.name : "";
    // Partitions of one model differ in size alone.
    while (!suffixes.insert(suffix).second)
      StrAppend(&suffix, "-", group->gpu.Figure("cu_per_gpu"), "CU");
    const auto run = std::make_shared<MetricRun>(*group, choice, flags, suffix);
    RETURN_IF_ERROR(ChooseMetrics(*run, report));
    RETURN_IF_ERROR(AddMetrics(run, report));
    report.warnings.insert(report.warnings.end(), group->gpu.warnings.begin(),
                           group->gpu.warnings.end());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Report> Analyze(Workload source, const Flags& flags) {
  const auto workload = std::make_shared<const Workload>(std::move(source));
  ASSIGN_OR_RETURN(int64_t shown_rows, flags.Int("max-stat-num", 10));
  if (flags.Has("list-stats") && !flags.Has("max-stat-num")) shown_rows = kAllRows;
  ASSIGN_OR_RETURN(const std::optional<OperatorChoice> operators, OperatorChoice::Parse(flags));
  const Wanted wanted(flags, operators);

  Diagnostics diagnostics;
  ASSIGN_OR_RETURN(const Survey survey,
                   SurveyWorkload(*workload, flags, operators, wanted.samples, diagnostics));
  ASSIGN_OR_RETURN(const LaunchChoice choice, ChooseKernels(survey, flags));

  Report report;
  AddDiagnostics(diagnostics, report);
  Table& kernels = AddKernelTable(survey.top, choice, flags, shown_rows, report);
  kernels.hidden =
      flags.Has("explain") || flags.Has("specs") || (operators && operators->only_list);
  if (wanted.dispatches) {
    AddDispatchList(workload, survey.keeps, survey.top.launches, flags.Has("per-kernel"), report)
        .shown_rows = shown_rows;
  }
  if (flags.Has("histogram")) {
    RETURN_IF_ERROR(AddDurationHistogram(*workload, survey.top, choice, report));
  }
  AddSystemInfo(survey.groups, wanted.system, flags, report);
  if (operators) survey.operators.AddTables(survey.KernelNames(), report);
  if (wanted.metrics)
    RETURN_IF_ERROR(AddMetricsOfGroups(survey, choice, flags, wanted.by_name, report));
  if (wanted.samples && (survey.samples.sampled() || wanted.by_name)) {
    if (!survey.samples.sampled() && !wanted.metrics) {
      return FailedPrecondition(
          "the source holds no PC samples: they need rocprof-compute profile --pc-sampling");
    }
    std::set<std::string> names;
    for (const PickedKernel& kernel : choice.kernels) names.insert(kernel.name);
    RETURN_IF_ERROR(survey.samples.AddTable(choice.narrowed ? &names : nullptr, flags, report));
  }
  return report;
}

}  // namespace purlin
