#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/operators/models/operator_table.h"
#include "analysis/simulate/chosen_device.h"
#include "analysis/simulate/simulator.h"
#include "base/strings.h"
#include "commands/report/profile_tables.h"
#include "commands/report/signature_cells.h"

namespace purlin {
namespace {

constexpr int64_t kShownShapes = 10;
constexpr double kTeraPerNanosecond = 1e3;

// A modelled operator, beside what its GPU could do.
struct Judged {
  const ModelledOperator* op;
  double roofline_ns = kNullDouble;
  bool compute_bound = false;
  std::optional<Estimate> estimate;

  double simulated_ns() const {
    return estimate ? 1e3 * estimate->timing.microseconds : kNullDouble;
  }
  double to_win_ns() const {
    return op->time.total * std::max(0.0, 1 - simulated_ns() / op->time.mean);
  }
};

void SetRoofline(const Device& device, Judged& row) {
  const OperatorWork& work = row.op->work;
  if (work.leaves_the_gpu) return;
  const Rate* peak = device.FindComputeSpec(work.ComputeSpec());
  // Vector work of a type without a peak, such as int64, waits for memory all the same.
  if (peak == nullptr && work.on_matrix_units) return;
  const double compute = peak != nullptr ? work.flops / kTeraPerNanosecond / peak->Achievable() : 0;
  const double memory = work.bytes / device.bandwidth.Nominal();
  row.compute_bound = compute > memory;
  row.roofline_ns = row.compute_bound ? compute : memory;
}

std::vector<Judged> Judge(const OperatorProfile& profile, bool simulates, Report& report) {
  std::vector<Judged> rows;
  std::map<std::string, Simulator> simulators;
  std::map<std::string, int64_t> skipped;  // by cause
  for (const ModelledOperator& op : profile.modelled) {
    Judged& row = rows.emplace_back(Judged{&op});
    if (op.device == nullptr) continue;
    SetRoofline(*op.device, row);
    if (!simulates) continue;
    if (op.work.sheet == "GEMM" && !op.work.precision)
      ++skipped["the simulator has no model of their type"];
    if (!op.work.simulated) continue;
    const Simulator& simulator =
        simulators.try_emplace(LabelOfDevice(*op.device), *op.device).first->second;
    if (auto estimate = simulator.Simulate(*op.work.simulated); estimate.ok()) {
      row.estimate = *std::move(estimate);
    } else {
      ++skipped[MessageOf(estimate.status())];
    }
  }
  for (const auto& [cause, count] : skipped) {
    report.warnings.push_back(StrCat("did not simulate ", Counted(count, "shape"), ": ", cause));
  }
  return rows;
}

bool HasSeveralGpus(const OperatorProfile& profile) {
  return std::ranges::any_of(
      profile.ranks, [&](const RankTime& rank) { return rank.gpu != profile.ranks[0].gpu; });
}

class ShapeTables {
 public:
  ShapeTables(const OperatorProfile& profile, const TableOptions& options, Report& report)
      : profile_(profile),
        options_(options),
        report_(report),
        judged_(Judge(profile, options.simulates, report)),
        several_gpus_(HasSeveralGpus(profile)) {
    JoinAlike();
  }

  void AddCostliest() {
    NamedRows rows(report_, "shapes", "Costliest Shapes");
    rows.table().shown_rows = kShownShapes;
    rows.table().note = StrCat(
        "Roofline is the least time that the GPU's sustained arithmetic and data-sheet bandwidth "
        "allow, as a share of the time taken.",
        NoteOnGpus(), NoteOnMasks());
    for (const Judged& row : alike_) {
      ShowName(rows.Next(), *row.op).Keep("Table", row.op->work.sheet);
      ShowRates(rows, row);
    }
  }

  void AddSimulated() {
    std::vector<const Judged*> order;
    double to_win = 0;
    for (const Judged& row : alike_) {
      if (!row.estimate) continue;
      order.push_back(&row);
      to_win += row.to_win_ns();
    }
    std::ranges::stable_sort(order, std::greater(), &Judged::to_win_ns);
    NamedRows rows(report_, "simulated", "Time That Could Be Won");
    const auto gains = [](const Judged* row) { return row->to_win_ns() > 0; };
    rows.table().shown_rows =
        std::clamp<int64_t>(std::ranges::count_if(order, gains), 1, kShownShapes / 2);
    rows.table().note = absl::StrFormat(
        "Simulated by purlin's model of a well-chosen kernel; the rates are the simulated ones. At "
        "those times the GPUs would save %s, %.1f%% of their busy time.",
        HumanDuration(to_win), 100 * to_win / static_cast<double>(profile_.timeline.busy_ns()));
    for (const Judged* row : order) {
      const ModelledOperator& op = *row->op;
      const double simulated = row->simulated_ns();
      ShowName(rows.Next(), op)
          .Keep("Calls", op.time.count)
          .ShowTime("Mean(ns)", op.time.mean)
          .ShowTime("Simulated(ns)", simulated)
          .Keep("Low(ns)", 1e3 * row->estimate->low_us)
          .Keep("High(ns)", 1e3 * row->estimate->high_us)
          .Show("TFLOP/s", op.work.flops / simulated / kTeraPerNanosecond)
          .Show("TB/s", op.work.bytes / simulated / kTeraPerNanosecond)
          .Show("Percent", 100 * simulated / op.time.mean)
          .ShowTime("To_Win(ns)", row->to_win_ns())
          .Keep("Bound", kBoundNames[static_cast<size_t>(row->estimate->timing.bound)])
          .Keep("Basis", row->estimate->basis);
    }
  }

  void AddSheets() {
    std::map<std::string_view, std::vector<const Judged*>> sheets;
    for (const Judged& row : judged_) sheets[row.op->work.sheet].push_back(&row);
    for (const auto& [sheet, members] : sheets) {
      NamedRows rows(report_, std::string(sheet), std::string(sheet));
      rows.table().hidden = true;
      for (const Judged* row : members) {
        if (rows.size() < options_.max_shapes) AddToSheet(rows.Next(), *row);
      }
    }
  }

  // Every launch that has an owner, once: under its outermost model, or else under its owner.
  void AddUnified() {
    struct Entry {
      const Statistics* time;
      const OperatorSignature* signature;
      std::string_view category;
      const Judged* judged = nullptr;
    };
    std::vector<Entry> entries;
    for (const Judged& row : judged_) {
      const ModelledOperator& op = *row.op;
      if (!op.inside.empty()) continue;
      const KnownOperator* known = FindOperator(op.first_call.name);
      entries.push_back({&op.time, &op.first_call, known ? known->category : op.work.sheet, &row});
    }
    for (const OwningOperator& op : profile_.owners) {
      if (op.unmodelled.count > 0) entries.push_back({&op.unmodelled, &op.signature, op.category});
    }
    std::ranges::stable_sort(entries, std::greater(), [](const Entry& e) { return e.time->total; });
    double whole = 0;
    for (const Entry& entry : entries) whole += entry.time->total;
    NamedRows rows(report_, "unified_perf_summary", "Operators, With and Without a Model");
    rows.table().hidden = true;
    for (const auto& [time, signature, category, judged] : entries) {
      rows.Next().Show("name", signature->name, Style::kName).Show("op category", category);
      KeepArguments(rows, *signature)
          .Show("operation_count", time->count)
          .ShowTime("Sum(ns)", time->total);
      if (judged != nullptr) KeepModel(rows, *judged, "");
      KeepKernelTime(rows, *time)
          .Keep("has_perf_model", judged != nullptr)
          .KeepShares(time->total, whole);
    }
  }

 private:
  // People see one row for calls that differ only in strides and the like.
  void JoinAlike() {
    std::map<std::array<std::string, 3>, size_t> positions;
    for (const Judged& row : judged_) {
      const ModelledOperator& op = *row.op;
      if (!op.inside.empty()) continue;
      const auto [position, is_new] = positions.try_emplace(
          {op.first_call.name, StrCat(op.work.shape, " ", op.work.flops, " ", op.work.bytes),
           op.device ? LabelOfDevice(*op.device) : ""},
          joined_.size());
      if (is_new) {
        alike_.emplace_back(row).op = &joined_.emplace_back(op);
        continue;
      }
      Statistics& time = joined_[position->second].time;
      const int64_t count = time.count + op.time.count;
      time = {.count = count,
              .total = time.total + op.time.total,
              .mean = (time.mean * time.count + op.time.mean * op.time.count) / count};
    }
    std::ranges::stable_sort(alike_, std::greater(),
                             [](const Judged& row) { return row.op->time.total; });
  }

  std::string NoteOnGpus() const {
    std::set<std::string> doubts;
    for (const RankTime& rank : profile_.ranks) {
      if (rank.gpu_doubt.empty()) continue;
      doubts.insert(
          StrCat(rank.gpu.empty() ? " No peaks, since " : " Note that ", rank.gpu_doubt, "."));
    }
    return Join(std::vector(doubts.begin(), doubts.end()), "");
  }

  std::string_view NoteOnMasks() const {
    const auto is_assumed = [](const Judged& row) { return row.op->work.mask_unknown; };
    return std::ranges::any_of(alike_, is_assumed)
               ? " Attention whose mask was not recorded counts every score, twice the work of a "
                 "causal mask."
               : "";
  }

  NamedRows& ShowGpu(NamedRows& rows, const ModelledOperator& op) const {
    const Cell gpu = op.device ? Cell(LabelOfDevice(*op.device)) : Cell();
    return several_gpus_ ? rows.Show("GPU", gpu) : rows.Keep("GPU", gpu);
  }

  NamedRows& ShowName(NamedRows& rows, const ModelledOperator& op) const {
    return ShowGpu(
        rows.Show("Operator", op.first_call.name, Style::kName).Show("Shape", op.work.shape), op);
  }

  static void ShowRates(NamedRows& rows, const Judged& row) {
    const ModelledOperator& op = *row.op;
    rows.Show("Calls", op.time.count)
        .ShowTime("Sum(ns)", op.time.total)
        .Show("TFLOP/s", op.work.flops / op.time.mean / kTeraPerNanosecond)
        .Show("TB/s", op.work.bytes / op.time.mean / kTeraPerNanosecond);
    if (std::isnan(row.roofline_ns)) return;
    rows.Show("Roofline(%)", 100 * row.roofline_ns / op.time.mean, Style::kPercentOfPeak)
        .Show("Bound", row.compute_bound ? "compute" : "memory");
  }

  static NamedRows& KeepKernelTime(NamedRows& rows, const Statistics& time) {
    return rows.KeepStatistics("Kernel Time (µs)", time.Times(1e-3))
        .Keep("Kernel Time (µs)_sum", time.total / 1e3);
  }

  // `first` ends the names of the columns that are the same in every call.
  void KeepModel(NamedRows& rows, const Judged& row, std::string_view first) const {
    const OperatorWork& work = row.op->work;
    const Statistics& rate = row.op->calls_per_ns;
    const std::string spec = work.ComputeSpec();
    rows.Keep(StrCat("GFLOPS", first), work.flops / 1e9)
        .Keep(StrCat("Data Moved (MB)", first), work.bytes / kMebibyte)
        .Keep(StrCat("FLOPS/Byte", first), work.flops / work.bytes)
        .KeepStatistics("TB/s", rate.Times(work.bytes / kTeraPerNanosecond))
        .KeepStatistics("TFLOPS/s", rate.Times(work.flops / kTeraPerNanosecond))
        .Keep("Compute Spec", spec.empty() ? Cell() : Cell(spec));
    if (!std::isnan(row.roofline_ns)) {
      rows.Keep("Roofline Time (µs)_first", row.roofline_ns / 1e3)
          .Keep("Roofline Bound_first", row.compute_bound ? "COMPUTE_BOUND" : "MEMORY_BOUND")
          .KeepStatistics("Pct Roofline", rate.Times(100 * row.roofline_ns));
    }
    if (!row.estimate) return;
    KeepSimulated(rows, row, "Simulated");
    if (options_.origami_columns) KeepSimulated(rows, row, "Origami");
  }

  static void KeepSimulated(NamedRows& rows, const Judged& row, std::string_view model) {
    const ModelledOperator& op = *row.op;
    const double time = row.simulated_ns();
    const double tbps = op.work.bytes / time / kTeraPerNanosecond;
    rows.Keep(StrCat(model, " Time (µs)_first"), time / 1e3)
        .Keep(StrCat(model, " TFLOPS/s_first"), op.work.flops / time / kTeraPerNanosecond)
        .KeepStatistics(StrCat(model, " TB/s"), {.mean = tbps,
                                                 .median = tbps,
                                                 .deviation = op.time.count > 1 ? 0 : kNullDouble,
                                                 .min = tbps,
                                                 .max = tbps})
        .KeepStatistics(StrCat("Pct ", model), op.calls_per_ns.Times(100 * time));
  }

  void AddToSheet(NamedRows& rows, const Judged& row) const {
    const ModelledOperator& op = *row.op;
    rows.Show("name", op.first_call.name, Style::kName);
    for (const auto& [name, value] : op.work.parameters) rows.Keep(StrCat("param: ", name), value);
    KeepModel(rows, row, "_first");
    const auto recorded = [](const std::string& json) {
      return json.empty() ? Cell() : Cell(json);
    };
    rows.Keep("Input Dims_first", recorded(op.first_call.dims))
        .Keep("Input type_first", recorded(op.first_call.types))
        .Keep("Input Strides_first", recorded(op.first_call.strides))
        .Keep("Concrete Inputs_first", recorded(op.first_call.values));
    KeepKernelTime(rows, op.time)
        .Keep("name_count", op.time.count)
        .Keep("Inside", recorded(op.inside))
        .Show("Shape", op.work.shape);
    ShowRates(ShowGpu(rows, op), row);
    if (row.estimate) rows.Show("Simulated(%)", 100 * row.simulated_ns() / op.time.mean);
  }

  const OperatorProfile& profile_;
  const TableOptions& options_;
  Report& report_;
  std::vector<Judged> judged_;
  std::deque<ModelledOperator> joined_;
  std::vector<Judged> alike_;  // for `joined_`
  bool several_gpus_;
};

}  // namespace

void AddShapeTables(const OperatorProfile& profile, const TableOptions& options, Report& report) {
  ShapeTables tables(profile, options, report);
  tables.AddCostliest();
  tables.AddSimulated();
  tables.AddSheets();
  tables.AddUnified();
  const auto lacks_gpu = [](const RankTime& rank) { return rank.gpu.empty(); };
  if (const auto rank = std::ranges::find_if(profile.ranks, lacks_gpu);
      options.origami_columns && rank != profile.ranks.end()) {
    report.warnings.push_back(StrCat("no simulated times, since ", rank->gpu_doubt));
  }
}

}  // namespace purlin
