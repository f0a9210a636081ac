#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <span>
#include <variant>

#include "base/strings.h"
#include "commands/report/cells.h"
#include "commands/report/tables.h"
#include "report/variant_cell.h"

namespace purlin {
namespace {

std::string NoteOnRoofline(const TraceAnalysis& trace) {
  std::set<std::string> doubts;
  for (const RankTime& rank : trace.profile.ranks) {
    if (rank.gpu_doubt.empty()) continue;
    doubts.insert(
        StrCat(rank.gpu.empty() ? " No peaks, since " : " Note that ", rank.gpu_doubt, "."));
  }
  std::string note =
      "Roofline is the least time that the GPU's sustained arithmetic and data-sheet bandwidth "
      "allow, as a share of the time taken.";
  for (const std::string& doubt : doubts) note += doubt;
  const auto is_assumed = [](const ShapeEfficiency& shape) { return shape.op.work.mask_unknown; };
  if (std::ranges::any_of(trace.shapes.joined, is_assumed)) {
    note +=
        " Attention whose mask was not recorded counts every score, twice the work of a causal "
        "mask.";
  }
  return note;
}

RowWriter& ShowShape(RowWriter& rows, const ModelledOperator& op, bool several_gpus) {
  return rows.Show("Shape", op.work.shape)
      .Show("GPU", TextOrNull(op.GpuLabel()), Style::kPlain, several_gpus);
}

void ShowRates(RowWriter& rows, const ShapeEfficiency& shape) {
  const Statistics& time = shape.op.time;
  rows.Show("Calls", time.count)
      .ShowTime("Sum(ns)", time.total)
      .Show("TFLOP/s", shape.TflopsAt(time.mean))
      .Show("TB/s", shape.TbpsAt(time.mean));
  if (std::isnan(shape.roofline_ns)) return;
  rows.Show("Roofline(%)", 100 * shape.roofline_ns / time.mean, Style::kPercentOfPeak)
      .Show("Bound", shape.compute_bound ? "compute" : "memory");
}

RowWriter& KeepKernelTime(RowWriter& rows, const Statistics& time) {
  KeepStatistics(rows, "Kernel Time (µs)", time.Times(1e-3));
  return rows.Keep("Kernel Time (µs)_sum", time.total / 1e3);
}

void KeepSimulated(RowWriter& rows, const ShapeEfficiency& shape, std::string_view model) {
  const double time = shape.SimulatedNs();
  const double tbps = shape.TbpsAt(time);
  rows.Keep({model, " Time (µs)_first"}, time / 1e3)
      .Keep({model, " TFLOPS/s_first"}, shape.TflopsAt(time));
  KeepStatistics(rows, StrCat(model, " TB/s"),
                 {.mean = tbps,
                  .median = tbps,
                  .deviation = shape.op.time.count > 1 ? 0 : kNullDouble,
                  .min = tbps,
                  .max = tbps});
  KeepStatistics(rows, StrCat("Pct ", model), shape.op.calls_per_ns.Times(100 * time));
}

// `first` ends the names of the columns that are the same in every call.
void KeepModel(RowWriter& rows, const ShapeEfficiency& shape, std::string_view first,
               bool origami_columns) {
  const OperatorWork& work = shape.op.work;
  rows.Keep({"GFLOPS", first}, work.flops / 1e9)
      .Keep({"Data Moved (MB)", first}, work.bytes / kMebibyte)
      .Keep({"FLOPS/Byte", first}, work.flops / work.bytes);
  KeepStatistics(rows, "TB/s", shape.Tbps());
  KeepStatistics(rows, "TFLOPS/s", shape.Tflops());
  rows.Keep("Compute Spec", TextOrNull(work.ComputeSpec()));
  if (!std::isnan(shape.roofline_ns)) {
    rows.Keep("Roofline Time (µs)_first", shape.roofline_ns / 1e3)
        .Keep("Roofline Bound_first", shape.compute_bound ? "COMPUTE_BOUND" : "MEMORY_BOUND");
    KeepStatistics(rows, "Pct Roofline", shape.op.calls_per_ns.Times(100 * shape.roofline_ns));
  }
  if (!shape.estimate) return;
  KeepSimulated(rows, shape, "Simulated");
  if (origami_columns) KeepSimulated(rows, shape, "Origami");
}

void AddCostliest(const TraceAnalysis& trace, bool several_gpus, Report& report) {
  RowWriter rows(report, "shapes", "Costliest Shapes");
  rows.table().shown_rows = kShownReportRows;
  rows.table().note = NoteOnRoofline(trace);
  for (const ShapeEfficiency& shape : trace.shapes.joined) {
    rows.Next().Show("Operator", shape.op.first_call.name, Style::kName);
    ShowShape(rows, shape.op, several_gpus).Keep("Table", shape.op.work.sheet);
    ShowRates(rows, shape);
  }
}

// In a bundle, the most that any job's step would gain.
double StepGainNs(const ShapeEfficiency& shape, std::span<const Diagnosis> jobs) {
  const std::string name = NameOfShape(shape.op);
  double gain = 0;
  for (const Diagnosis& job : jobs) {
    const auto found = job.shape_gain_ns.find(name);
    if (found != job.shape_gain_ns.end()) gain = std::max(gain, found->second);
  }
  return gain;
}

std::string NoteOnGains(const DiagnosedTrace& found) {
  const TraceAnalysis& trace = found.trace;
  std::string note = absl::StrFormat(
      "Simulated by purlin's model of a well-chosen kernel; the rates are the simulated ones. At "
      "those times the GPUs would save %s, %.1f%% of their busy time. Won_per_Step counts only "
      "what the step waits for, less a margin for kernels never measured on such a GPU.",
      HumanDuration(trace.shapes.possible_saving_ns),
      100 * trace.shapes.possible_saving_ns /
          static_cast<double>(trace.profile.timeline.busy_ns()));
  if (found.jobs.size() != 1 || found.jobs[0].findings.empty()) return note;
  const StepFinding& best = found.jobs[0].findings[0];
  if (best.cause == StepCause::kKernel) return note;
  return StrCat(note, " The most can be won elsewhere, by the cause `",
                kStepCauseNames[static_cast<size_t>(best.cause)],
                "`: ", HumanDuration(best.gain_ns), " a step.");
}

void AddSimulated(const DiagnosedTrace& found, bool several_gpus, Report& report) {
  const ShapeEfficiencies& shapes = found.trace.shapes;
  RowWriter rows(report, "simulated", "Time That Could Be Won");
  const auto gains = [&](size_t i) { return shapes.joined[i].PossibleSavingNs() > 0; };
  rows.table().shown_rows =
      std::clamp<int64_t>(std::ranges::count_if(shapes.simulated, gains), 1, kShownReportRows / 2);
  rows.table().note = NoteOnGains(found);
  std::vector<std::pair<double, size_t>> ranked;
  ranked.reserve(shapes.simulated.size());
  for (const size_t index : shapes.simulated)
    ranked.emplace_back(StepGainNs(shapes.joined[index], found.jobs), index);
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
  for (const auto& [step_gain_ns, index] : ranked) {
    const ShapeEfficiency& shape = shapes.joined[index];
    const double simulated = shape.SimulatedNs();
    rows.Next().Show("Operator", shape.op.first_call.name, Style::kName);
    ShowShape(rows, shape.op, several_gpus)
        .Keep("Calls", shape.op.time.count)
        .ShowTime("Mean(ns)", shape.op.time.mean)
        .ShowTime("Simulated(ns)", simulated)
        .Keep("Low(ns)", 1e3 * shape.estimate->low_us)
        .Keep("High(ns)", 1e3 * shape.estimate->high_us)
        .Show("TFLOP/s", shape.TflopsAt(simulated))
        .Show("TB/s", shape.TbpsAt(simulated))
        .Show("Percent", 100 * simulated / shape.op.time.mean)
        .ShowTime("To_Win(ns)", shape.PossibleSavingNs())
        .ShowTime("Won_per_Step(ns)", step_gain_ns)
        .Keep("Bound", kBoundNames[static_cast<size_t>(shape.estimate->timing.bound)])
        .Keep("Basis", shape.estimate->basis);
  }
}

void AddSheets(const ShapeEfficiencies& shapes, const ReportOptions& options, bool several_gpus,
               Report& report) {
  std::map<std::string_view, std::vector<const ShapeEfficiency*>> sheets;
  for (const ShapeEfficiency& shape : shapes.modelled)
    sheets[shape.op.work.sheet].push_back(&shape);
  for (const auto& [sheet, members] : sheets) {
    RowWriter rows(report, std::string(sheet), std::string(sheet));
    rows.table().hidden = true;
    for (const ShapeEfficiency* shape : members) {
      if (rows.size() == options.max_shapes) break;
      const ModelledOperator& op = shape->op;
      rows.Next().Show("name", op.first_call.name, Style::kName);
      for (const auto& [name, value] : op.work.parameters) {
        rows.Keep({"param: ", name}, CellOfVariant(value));
      }
      KeepModel(rows, *shape, "_first", options.origami_columns);
      rows.Keep("Input Dims_first", TextOrNull(op.first_call.dims))
          .Keep("Input type_first", TextOrNull(op.first_call.types))
          .Keep("Input Strides_first", TextOrNull(op.first_call.strides))
          .Keep("Concrete Inputs_first", TextOrNull(op.first_call.values));
      KeepKernelTime(rows, op.time)
          .Keep("name_count", op.time.count)
          .Keep("Inside", TextOrNull(op.inside));
      ShowRates(ShowShape(rows, op, several_gpus), *shape);
      if (shape->estimate) rows.Show("Simulated(%)", 100 * shape->SimulatedNs() / op.time.mean);
    }
  }
}

void AddUnified(const ShapeEfficiencies& shapes, bool origami_columns, Report& report) {
  RowWriter rows(report, "unified_perf_summary", "Operators, With and Without a Model");
  rows.table().hidden = true;
  double whole = 0;
  for (const OperatorTime& op : shapes.operators) whole += op.time.total;
  double so_far = 0;
  for (const auto& [signature, category, time, modelled] : shapes.operators) {
    rows.Next().Show("name", signature.name, Style::kName).Show("op category", category);
    KeepArguments(rows, signature);
    rows.Show("operation_count", time.count).ShowTime("Sum(ns)", time.total);
    if (modelled) KeepModel(rows, shapes.modelled[*modelled], "", origami_columns);
    KeepKernelTime(rows, time).Keep("has_perf_model", modelled.has_value());
    KeepShares(rows, time.total, whole, so_far);
  }
}

}  // namespace

void AddShapeTables(const DiagnosedTrace& found, const ReportOptions& options, Report& report) {
  const TraceAnalysis& trace = found.trace;
  const std::vector<RankTime>& ranks = trace.profile.ranks;
  const bool several_gpus =
      std::ranges::any_of(ranks, [&](const RankTime& rank) { return rank.gpu != ranks[0].gpu; });
  AddCostliest(trace, several_gpus, report);
  AddSimulated(found, several_gpus, report);
  AddSheets(trace.shapes, options, several_gpus, report);
  AddUnified(trace.shapes, options.origami_columns, report);
  for (const auto& [cause, count] : trace.shapes.not_simulated) {
    report.warnings.push_back(StrCat("did not simulate ", Counted(count, "shape"), ": ", cause));
  }
  const auto without_gpu = std::ranges::find(ranks, "", &RankTime::gpu);
  if (options.origami_columns && without_gpu != ranks.end()) {
    report.warnings.push_back(StrCat("no simulated times, since ", without_gpu->gpu_doubt));
  }
}

}  // namespace purlin
