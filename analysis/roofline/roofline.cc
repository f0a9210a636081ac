#include "analysis/roofline/roofline.h"

#include <algorithm>
#include <cmath>

#include "analysis/roofline/columns.h"
#include "analysis/roofline/dispatch_points.h"
#include "analysis/roofline/launch_tables.h"
#include "analysis/roofline/measure.h"
#include "analysis/roofline/reading.h"
#include "commands/diagnostics.h"

namespace purlin {
namespace {

// Whether Roofline Extractor's percent of the roof would mislead.
bool IsJudgedOtherwise(const KernelRoofline& kernel) {
  return kernel.standing.IsImpossible() ||
         std::abs(kernel.percent - kernel.standing.percent) > kAtRoofPercent - 100;
}

void AddSummary(const RooflineResult& result, const RooflinePlan& plan, Report& report) {
  Table& table = report.AddTable("roofline_summary", "Roofline Summary", {});
  const bool overlaps = std::ranges::any_of(
      result.gpus, [](const GpuTotals& gpu) { return gpu.active_time < 0.99 * gpu.time; });
  const bool judged_otherwise = std::ranges::any_of(result.kernels, IsJudgedOtherwise);
  for (size_t i = 0; i < result.gpus.size(); ++i) {
    const GpuTotals& gpu = result.gpus[i];
    int64_t kernels = 0;
    int64_t dispatches = 0;
    double covered = 0;
    double at_stake = 0;
    double judged_time = 0;
    double judged_percent_time = 0;
    for (const KernelRoofline& kernel : result.kernels) {
      if (kernel.gpu != i) continue;
      ++kernels;
      dispatches += kernel.count;
      if (kernel.total_time > 0) covered += kernel.total_time;
      if (std::isnan(kernel.TimeAtStake())) continue;
      at_stake += kernel.TimeAtStake();
      judged_time += kernel.total_time;
      judged_percent_time += kernel.total_time * kernel.standing.percent;
    }
    const auto if_timed = [&](double time) { return gpu.time > 0 ? WholeIfExact(time) : Cell(); };
    RowWriter row(i == 0 ? &table.columns : nullptr);
    row.Show(plan.gpus[i].label, "GPU");
    row.Show(gpu.ranks, "Ranks");
    row.Show(kernels, "Kernels");
    row.Show(dispatches, "Dispatches");
    row.Add(gpu.launches, "Launches");
    row.Show(if_timed(gpu.time), "GPU_Time", Style::kNanoseconds);
    row.Show(100 * covered / gpu.time, "Covered(%)");
    row.Show(if_timed(gpu.active_time), "Active_Time", Style::kNanoseconds, overlaps);
    row.Show(100 * (gpu.time - gpu.active_time) / gpu.time, "Overlap(%)", Style::kPlain, overlaps);
    row.Show(gpu.curved_percent_time / gpu.rated_time, "Achieved(%)", Style::kPercentOfPeak,
             !judged_otherwise);
    row.Add(gpu.linear_percent_time / gpu.rated_time, "Linear(%)");
    row.Show(judged_time > 0 ? WholeIfExact(at_stake) : Cell(), "At_Stake", Style::kNanoseconds);
    row.Show(judged_percent_time / judged_time, "Roof(%)", Style::kPercentOfPeak, judged_otherwise);
    table.rows.push_back(row.Take());
  }
  if (result.timed_under_counters) {
    table.note = "Without a kernel trace, times were taken while counting, which can slow kernels.";
  }
  const int64_t impossible = std::ranges::count_if(
      result.kernels, [](const KernelRoofline& kernel) { return kernel.standing.IsImpossible(); });
  if (impossible > 0) {
    StrAppend(&table.note, table.note.empty() ? "" : " ", "Roof(%) and At_Stake leave out ",
              Counted(impossible, "kernel"),
              " far above the roof, whose ceiling or input is wrong.");
  }
}

void WriteKernel(const KernelRoofline& kernel, const RooflinePlan& plan, bool any_estimate,
                 RowWriter& row) {
  const GpuModel& model = plan.gpus[kernel.gpu].model;
  const std::vector<double>& means = kernel.means.values;
  const Roofline& roofline = kernel.roofline;
  row.Show(kernel.name, "KernelName", Style::kName);
  row.Add(means[figure::kDispatch], "Index");
  if (plan.has_rocm6_trace) row.Add(means[figure::kAgent], "Agent_Id");
  row.Add(means[figure::kGrid], "Grid_Size");
  row.Add(means[figure::kLds], "LDS_Block_Size");
  row.Add(means[figure::kQueue], "Queue_Id");
  row.Add(means[figure::kSgprs], "SGPR_Count");
  row.Add(means[figure::kScratch], "Scratch_Size");
  row.Add(means[figure::kVgprs], "VGPR_Count");
  row.Add(means[figure::kWorkgroup], "Workgroup_Size");
  WriteOperations(kernel.means, plan, row);
  row.Add(means[figure::kAtomicBytes], "BW_LDS_ATOMICS");
  WriteRoofs(kernel.means, roofline, model, plan, row);
  row.Add(roofline.curved.rate, "PEAK");
  row.Add(roofline.linear.rate, "PEAK_LINEAR");
  row.Show(WholeIfExact(kernel.total_time), "RuntimeNs", Style::kNanoseconds);
  row.Add(kernel.mean_time, "AverageNs");
  row.Add(kernel.time_share, "Percentage");
  row.Add(kernel.count, "Count");
  row.Add(kernel.operations, "TOTAL_OPS");
  for (int level = 0; level < kMemoryLevels; ++level) {
    row.Add(kernel.bytes[level], "BW_", kMemoryLevelNames[level]);
  }
  row.Add(LimiterLabel(roofline.curved, model), "LIMITER");
  row.Add(LimiterLabel(roofline.linear, model), "LIMITER_LINEAR");
  row.Add(kernel.operations / kernel.mean_time, "Throughput");
  row.Add(kernel.percent, "PercentAchieved");
  row.Add(roofline.linear.PercentReached(kernel.operations, kernel.mean_time),
          "PercentAchieved_LINEAR");
  // Roofline Extractor's columns end here. The next are purlin's verdict, and fit 80 columns.
  const int limiter = kernel.standing.roof.limiter;
  row.Show(kernel.time_share, "Time(%)");
  row.Show(limiter == kNoLimiter            ? Cell()
           : kernel.standing.IsImpossible() ? Cell("unclear")
           : limiter == kComputeLimiter     ? Cell("compute")
                                            : Cell(kMemoryLevelNames[limiter]),
           "Limit");
  row.Show(kernel.standing.percent, "Roof(%)", Style::kPercentOfPeak);
  row.Show(kernel.TimeAtStake(), "At_Stake", Style::kNanoseconds);
  row.Show(plan.gpus[kernel.gpu].label, "GPU", Style::kPlain, plan.gpus.size() > 1);
  row.Show(kernel.estimated > 0, "Estimated", Style::kPlain, any_estimate);
  row.Add(kernel.launches, "Launches");
  row.Add(100 * static_cast<double>(kernel.count - kernel.estimated) /
              static_cast<double>(kernel.launches),
          "Counters(%)");
}

Table& AddKernels(const RooflineResult& result, const RooflinePlan& plan, Report& report) {
  const bool any_estimate =
      std::ranges::any_of(result.kernels, [](const KernelRoofline& k) { return k.estimated > 0; });
  Table& table = report.AddTable("roofline", "Roofline", {});
  for (const KernelRoofline& kernel : result.kernels) {
    RowWriter row(table.rows.empty() ? &table.columns : nullptr);
    WriteKernel(kernel, plan, any_estimate, row);
    table.rows.push_back(row.Take());
  }
  return table;
}

void AddCeilings(const RooflinePlan& plan, Report& report) {
  Table& table =
      report.AddTable("roofline_ceilings", "Ceilings",
                      {{"GPU"}, {"Ceiling"}, {"Rate"}, {"Unit"}, {"HBM_ALPHA"}, {"LDS_ALPHA"}});
  table.hidden = true;
  for (const RooflineGpu& gpu : plan.gpus) {
    const GpuModel& model = gpu.model;
    for (int level = 0; level < kMemoryLevels; ++level) {
      table.rows.push_back(
          {gpu.label, kMemoryLevelNames[level], model.bandwidth[level], "GB/s", {}, {}});
    }
    for (int kind = 0; kind < kOperationClasses; ++kind) {
      if (model.peak[kind] == 0) continue;
      table.rows.push_back({gpu.label, kOperationClassNames[kind], model.peak[kind], "Gop/s",
                            model.hbm_alpha[kind], model.lds_alpha[kind]});
    }
  }
}

absl::Status AddRoofline(const Workload& workload, const RooflineSurvey& survey, const Flags& flags,
                         Diagnostics& diagnostics, Report& report) {
  constexpr int64_t kLargestFew = 3;
  ASSIGN_OR_RETURN(const double threshold, flags.Number("sig-runtime", 10, 0, 100));
  ASSIGN_OR_RETURN(RooflinePlan plan, RooflinePlan::Make(workload, survey, flags.Text("arch"),
                                                         flags.Has("dump"), diagnostics));
  ASSIGN_OR_RETURN(const RooflineResult result, MeasureRoofline(workload, plan, diagnostics));
  if (result.kernels.empty()) {
    return FailedPrecondition(
        "no timed launch has all the counters of a roofline; were the trace and the passes "
        "recorded from the same program? %s",
        ListSome(diagnostics.Warnings(), 3));
  }
  const int64_t kernels = std::ssize(result.kernels);
  int64_t shown = std::ranges::count_if(result.kernels, [&](const KernelRoofline& kernel) {
    return kernel.time_share >= threshold || threshold == 0;
  });
  if (shown == 0 && !flags.Has("sig-runtime")) shown = std::min(kLargestFew, kernels);

  AddSummary(result, plan, report);
  Table& table = AddKernels(result, plan, report);
  Table& reading = AddReading(result, plan, report);
  table.shown_rows = reading.shown_rows = shown;
  if (shown < kernels) {
    table.note = absl::StrFormat(
        "Showing %d of %d kernels: the rest take under %g%% of the time each. "
        "--sig-runtime 0 shows all.",
        shown, kernels, threshold);
    reading.note = StrCat("Showing the same ", shown == 1 ? "kernel." : "kernels.");
  }
  reading.hidden = shown == 0;
  AddCeilings(plan, report);
  if (flags.Has("per-dispatch")) AddDispatchPoints(workload, plan, report);
  if (flags.Has("dump")) AddDispatchRooflines(workload, std::move(plan), result, report);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Report> AnalyzeRoofline(const Workload& workload, const Flags& flags) {
  Diagnostics diagnostics;
  ASSIGN_OR_RETURN(const RooflineSurvey survey, RooflineSurvey::Of(workload, diagnostics));
  Report report;
  const absl::Status status = AddRoofline(workload, survey, flags, diagnostics, report);
  // Merging passes needs neither a known GPU nor the roofline's counters.
  const bool merges = flags.Has("merged-counters") && !survey.AllCounters().empty();
  if (merges && !flags.Has("dump") && absl::IsFailedPrecondition(status)) {
    diagnostics.AddWarning(StrCat("no roofline: ", MessageOf(status)));
  } else if (!status.ok()) {
    return status;
  }
  if (merges) AddMergedCounters(workload, survey, report);
  AddDiagnostics(diagnostics, report);
  return report;
}

}  // namespace purlin
