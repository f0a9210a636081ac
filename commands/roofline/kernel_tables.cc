// The tables that have a row for each GPU model or each kernel.
#include <algorithm>
#include <vector>

#include "base/strings.h"
#include "commands/roofline/extractor_columns.h"
#include "commands/roofline/roofline_tables.h"
#include "report/extractor_files.h"

namespace purlin {
namespace {

void AddSummary(const RooflineResult& result, const RooflineOptions& options, Report& report) {
  const RooflineMeasurements& measured = result.measured;
  const bool overlaps = std::ranges::any_of(measured.gpus, &GpuTotals::HasOverlap);
  const bool differs = std::ranges::any_of(measured.kernels, &KernelRoofline::VerdictDiffers);
  RowWriter row(report, "roofline_summary", "Roofline Summary");
  for (size_t i = 0; i < measured.gpus.size(); ++i) {
    const GpuTotals& gpu = measured.gpus[i];
    const auto if_timed = [&](double ns) { return gpu.total_ns > 0 ? WholeIfExact(ns) : Cell(); };
    row.Next().Show("GPU", result.plan.gpus[i].label).Show("Ranks", gpu.ranks);
    row.Show("Kernels", gpu.kernels).Show("Dispatches", gpu.counted_launches);
    row.Keep("Launches", gpu.launches);
    row.Show("GPU_Time", if_timed(gpu.total_ns), Style::kNanoseconds);
    row.Show("Covered(%)", 100 * gpu.counted_ns / gpu.total_ns);
    row.Show("Active_Time", if_timed(gpu.active_ns), Style::kNanoseconds, overlaps);
    row.Show("Overlap(%)", 100 * (gpu.total_ns - gpu.active_ns) / gpu.total_ns, Style::kPlain,
             overlaps);
    row.Show("Achieved(%)", gpu.curved_percent.Mean(), Style::kPercentOfPeak, !differs);
    row.Keep("Linear(%)", gpu.linear_percent.Mean());
    row.ShowTime("At_Stake", gpu.verdict_percent.ns > 0 ? gpu.at_stake_ns : kNullDouble);
    row.Show("Roof(%)", gpu.verdict_percent.Mean(), Style::kPercentOfPeak, differs);
  }
  std::vector<std::string> notes;
  if (measured.timed_under_counters) {
    notes.emplace_back(
        "Without a kernel trace, times were taken while counting, which can slow kernels.");
  }
  const int64_t impossible = std::ranges::count_if(measured.kernels, &RoofStanding::IsImpossible,
                                                   &KernelRoofline::standing);
  if (impossible > 0) {
    notes.push_back(StrCat("Roof(%) and At_Stake leave out ", Counted(impossible, "kernel"),
                           " far above the roof, whose ceiling or input is wrong."));
  }
  if (options.chooses_kernels()) {
    notes.emplace_back("These totals are of all kernels, and not only of the chosen ones.");
  }
  row.table().note = Join(notes, " ");
}

void WriteKernel(const KernelRoofline& kernel, const RooflineResult& result, bool any_estimate,
                 RowWriter& row) {
  const RooflinePlan& plan = result.plan;
  const GpuModel& model = plan.gpus[kernel.gpu].model;
  const std::vector<double>& means = kernel.means.values;
  const Roofline& roofline = kernel.roofline;
  row.Show("KernelName", kernel.name, Style::kName);
  row.Keep("Index", means[figure::kDispatch]);
  if (result.survey.has_rocm6_trace) row.Keep("Agent_Id", means[figure::kAgent]);
  row.Keep("Grid_Size", means[figure::kGrid]);
  row.Keep("LDS_Block_Size", means[figure::kLds]);
  row.Keep("Queue_Id", means[figure::kQueue]);
  row.Keep("SGPR_Count", means[figure::kSgprs]);
  row.Keep("Scratch_Size", means[figure::kScratch]);
  row.Keep("VGPR_Count", means[figure::kVgprs]);
  row.Keep("Workgroup_Size", means[figure::kWorkgroup]);
  WriteOperations(kernel.means, plan, row);
  row.Keep("BW_LDS_ATOMICS", means[figure::kAtomicBytes]);
  WriteRoofs(kernel.means, roofline, model, plan, row);
  row.Keep("PEAK", roofline.curved.rate);
  row.Keep("PEAK_LINEAR", roofline.linear.rate);
  row.ShowTime("RuntimeNs", kernel.total_ns);
  row.Keep("AverageNs", kernel.mean_ns);
  row.Keep("Percentage", kernel.time_percent);
  row.Keep("Count", kernel.count);
  row.Keep("TOTAL_OPS", kernel.operations);
  for (int level = 0; level < kMemoryLevels; ++level) {
    row.Keep({"BW_", kMemoryLevelNames[level]}, kernel.bytes[level]);
  }
  row.Keep("LIMITER", LimiterLabel(roofline.curved, model));
  row.Keep("LIMITER_LINEAR", LimiterLabel(roofline.linear, model));
  row.Keep("Throughput", kernel.Gops());
  row.Keep("PercentAchieved", kernel.percent);
  row.Keep("PercentAchieved_LINEAR", kernel.PercentOf(roofline.linear));
  // Roofline Extractor's columns end here. The next are purlin's verdict, and fit 80 columns.
  const int limiter = kernel.standing.roof.limiter;
  row.Show("Time(%)", kernel.time_percent);
  row.Show("Limit", limiter == kNoLimiter            ? Cell()
                    : kernel.standing.IsImpossible() ? Cell("unclear")
                    : limiter == kComputeLimiter     ? Cell("compute")
                                                     : Cell(kMemoryLevelNames[limiter]));
  row.Show("Roof(%)", kernel.standing.percent, Style::kPercentOfPeak);
  row.Show("At_Stake", kernel.TimeAtStake(), Style::kNanoseconds);
  row.Show("GPU", plan.gpus[kernel.gpu].label, Style::kPlain, plan.gpus.size() > 1);
  row.Show("Estimated", kernel.estimated > 0, Style::kPlain, any_estimate);
  row.Keep("Launches", kernel.launches);
  row.Keep("Counters(%)", 100 * static_cast<double>(kernel.count - kernel.estimated) /
                              static_cast<double>(kernel.launches));
  row.Keep("Corrected_Roof", kernel.standing.roof.rate);
  row.Keep("Corrected_Compute_Peak", kernel.corrected.mix.peak);
}

void AddCeilings(const RooflinePlan& plan, Report& report) {
  Table& table = report.AddTable(
      "roofline_ceilings", "Ceilings",
      {{"GPU"}, {"Ceiling"}, {"Rate"}, {"Unit"}, {"HBM_ALPHA"}, {"LDS_ALPHA"}, {"Corrected_Rate"}});
  table.hidden = true;
  for (const RooflineGpu& gpu : plan.gpus) {
    const GpuModel& model = gpu.model;
    const GpuModel corrected = model.Corrected();
    for (int level = 0; level < kMemoryLevels; ++level) {
      table.rows.push_back({gpu.label,
                            kMemoryLevelNames[level],
                            model.bandwidth[level],
                            "GB/s",
                            {},
                            {},
                            model.bandwidth[level]});
    }
    for (int kind = 0; kind < kOperationClasses; ++kind) {
      if (model.peak[kind] == 0) continue;
      table.rows.push_back({gpu.label, kOperationClassNames[kind], model.peak[kind], "Gop/s",
                            model.hbm_alpha[kind], model.lds_alpha[kind], corrected.peak[kind]});
    }
  }
}

}  // namespace

void AddRooflineKernelTables(const RooflineResult& result, const RooflineOptions& options,
                             Report& report) {
  const std::vector<KernelRoofline>& kernels = result.measured.kernels;
  AddSummary(result, options, report);
  const bool any_estimate =
      std::ranges::any_of(kernels, [](const KernelRoofline& k) { return k.estimated > 0; });
  RowWriter rows(report, kKernelRooflinesTable, "Roofline");
  for (const KernelRoofline& kernel : kernels)
    WriteKernel(kernel, result, any_estimate, rows.Next());
  Table& reading = AddGuidedReading(result, report);
  const size_t shown = result.significant_kernels;
  rows.table().shown_rows = reading.shown_rows = static_cast<int64_t>(shown);
  reading.hidden = shown == 0;
  if (shown < kernels.size()) {
    rows.table().note = absl::StrFormat(
        "Showing %d of %d kernels: the rest take under %g%% of the time each. "
        "--sig-runtime 0 shows all.",
        shown, kernels.size(), options.significant_time_percent.value_or(kSignificantTimePercent));
    reading.note = StrCat("Showing the same ", shown == 1 ? "kernel." : "kernels.");
  }
  AddCeilings(result.plan, report);
}

}  // namespace purlin
