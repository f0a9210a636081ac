#include "analysis/simulate/simulate.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/simulate/calibration_report.h"
#include "analysis/simulate/chosen_device.h"
#include "analysis/simulate/shape_sheet.h"
#include "analysis/simulate/simulator.h"
#include "base/strings.h"

namespace purlin {
namespace {

constexpr std::string_view kDefaultGpu = "MI300X";
constexpr std::string_view kDefaultType = "bf16";
constexpr std::string_view kResultColumns[] = {"simulated_gpu", "simulated_us", "low_us", "high_us",
                                               "tflops",        "tbps",         "bound",  "tile",
                                               "split_k",       "waves",        "basis"};

// The flags of one shape. The sizes are TraceLens' flags too.
using FlagNames = std::span<const std::string_view>;
constexpr std::string_view kShapeFlags[] = {"op", "B"};
constexpr std::string_view kGemmSizes[] = {"M", "N", "K"};
constexpr std::string_view kGemmSettings[] = {"trans_a", "trans_b", "bias"};
constexpr std::string_view kAttentionSizes[] = {"H_Q", "H_KV", "N_Q", "N_KV", "d_h"};
constexpr std::string_view kAttentionSettings[] = {"d_v", "causal", "backward", "library"};
constexpr std::string_view kOverrides[] = {"num_cus", "freq_mhz", "mem_bw_gbps"};

absl::Status RefuseFlags(const Flags& flags, std::initializer_list<FlagNames> lists,
                         std::string_view why) {
  for (const FlagNames names : lists) {
    for (const std::string_view name : names) {
      if (flags.Has(name)) return InvalidArgument("--%s %s", name, why);
    }
  }
  return absl::OkStatus();
}

absl::Status RefuseOneShape(const Flags& flags, std::string_view other) {
  return RefuseFlags(flags,
                     {kGemmSizes, kAttentionSizes, kGemmSettings, kAttentionSettings, kShapeFlags},
                     StrCat("describes one shape, and does not go with ", other));
}

// TraceLens ignores the sizes of the operation that --op does not name, so those only warn.
absl::Status CheckOtherOperation(const Flags& flags, bool attention,
                                 std::vector<std::string>& warnings) {
  const std::string_view why =
      attention ? "is for a GEMM, not attention" : "is for attention, not a GEMM";
  RETURN_IF_ERROR(RefuseFlags(
      flags, {attention ? FlagNames(kGemmSettings) : FlagNames(kAttentionSettings)}, why));
  const FlagNames sizes = attention ? FlagNames(kGemmSizes) : FlagNames(kAttentionSizes);
  if (!flags.Has("op")) return RefuseFlags(flags, {sizes}, why);
  for (const std::string_view name : sizes) {
    if (flags.Has(name)) warnings.push_back(StrCat("--", name, " is ignored: it ", why));
  }
  return absl::OkStatus();
}

// Asks what a faster, larger or wider GPU would do: the rates follow the figure that changes.
absl::Status ApplyOverrides(const Flags& flags, Device& device) {
  ASSIGN_OR_RETURN(const int64_t units, flags.Int("num_cus", device.compute_units, 1, 1'000'000));
  ASSIGN_OR_RETURN(const double clock, flags.Number("freq_mhz", device.clock_mhz, 1, 1e6));
  ASSIGN_OR_RETURN(const double bandwidth,
                   flags.Number("mem_bw_gbps", device.bandwidth.Nominal(), 1e-3, 1e9));
  const double speedup = (clock / device.clock_mhz) * units / device.compute_units;
  for (auto* rates : {&device.matrix, &device.vector}) {
    for (Rate& rate : *rates) rate.Scale(speedup);
  }
  device.bandwidth.Scale(bandwidth / device.bandwidth.Nominal());
  device.compute_units = static_cast<int>(units);
  device.clock_mhz = clock;
  return absl::OkStatus();
}

// A simulator for each GPU that rows name. One that the flags name takes the place of them all.
class Simulators {
 public:
  Simulators(const Flags& flags, std::optional<Device> chosen)
      : flags_(flags), chosen_(std::move(chosen)) {}

  // NotFound for an unknown GPU.
  absl::StatusOr<const Simulator*> For(const std::string& gpu) {
    const std::string name(chosen_ || gpu.empty() ? kDefaultGpu : gpu);
    if (const auto found = made_.find(name); found != made_.end()) return &found->second;
    absl::StatusOr<Device> device = chosen_ ? *chosen_ : DeviceNamed(name);
    if (!device.ok()) return absl::NotFoundError(device.status().message());
    RETURN_IF_ERROR(ApplyOverrides(flags_, *device));
    return &made_.emplace(name, *std::move(device)).first->second;
  }

 private:
  const Flags& flags_;
  std::optional<Device> chosen_;
  std::map<std::string, Simulator> made_;
};

// The one shape that the flags give, as a sheet with one row.
absl::StatusOr<ShapeSheet> SheetOfFlags(const Flags& flags, std::vector<std::string>& warnings) {
  const bool attention =
      flags.Has("op") ? flags.Text("op") != "gemm" : flags.Has("N_Q") || flags.Has("H_Q");
  RETURN_IF_ERROR(CheckOtherOperation(flags, attention, warnings));
  const auto size = [&](std::string_view name, int64_t fallback = 0) -> absl::StatusOr<int64_t> {
    if (fallback == 0 && !flags.Has(name)) {
      return InvalidArgument(
          "--%s is missing: give --M --N --K for a GEMM, --H_Q --N_Q --d_h for attention, or "
          "--shapes FILE",
          name);
    }
    return flags.Int(name, fallback, 1);
  };
  ShapeSheet sheet;
  SheetRow& row = sheet.rows.emplace_back();
  const std::string type = flags.Text("dtype", kDefaultType);
  ASSIGN_OR_RETURN(const int64_t batch, size("B", 1));
  if (attention) {
    AttentionShape a{.backward = flags.Has("backward"),
                     .batch = batch,
                     .causal = flags.Has("causal"),
                     .library = AttentionLibraryOf(flags.Text("library"))};
    ASSIGN_OR_RETURN(a.heads_q, size("H_Q"));
    ASSIGN_OR_RETURN(a.heads_kv, size("H_KV", a.heads_q));
    ASSIGN_OR_RETURN(a.seq_q, size("N_Q"));
    ASSIGN_OR_RETURN(a.seq_kv, size("N_KV", a.seq_q));
    ASSIGN_OR_RETURN(a.head_dim_qk, size("d_h"));
    ASSIGN_OR_RETURN(a.head_dim_v, size("d_v", a.head_dim_qk));
    row.shape = a;
  } else {
    GemmShape gemm{.batch = batch,
                   .trans_a = flags.Has("trans_a"),
                   .trans_b = flags.Has("trans_b"),
                   .bias = flags.Has("bias")};
    ASSIGN_OR_RETURN(gemm.m, size("M"));
    ASSIGN_OR_RETURN(gemm.n, size("N"));
    ASSIGN_OR_RETURN(gemm.k, size("K"));
    row.shape = gemm;
  }
  row.SetType(type);
  RETURN_IF_ERROR(ValidateShape(row.shape));
  sheet.columns = {"shape"};
  row.cells = {row.unknown_type.empty() ? DescribeShape(row.shape) : type};
  return sheet;
}

Row ResultCells(const SheetRow& row, const Simulator& simulator, const Estimate& estimate) {
  const Timing& timing = estimate.timing;
  const Tile& tile = timing.tile;
  return {simulator.device().name,
          timing.microseconds,
          estimate.low_us,
          estimate.high_us,
          FlopsOf(row.shape) / timing.microseconds / 1e6,
          BytesOf(row.shape) / timing.microseconds / 1e6,
          kBoundNames[static_cast<size_t>(timing.bound)],
          tile.columns > 0 ? StrCat(tile.rows, "x", tile.columns) : StrCat(tile.rows),
          tile.splits,
          timing.waves,
          estimate.basis};
}

// NotFound and Unimplemented cost only this row.
absl::StatusOr<Row> SimulateRow(const SheetRow& row, Simulators& simulators) {
  ASSIGN_OR_RETURN(const Simulator* simulator, simulators.For(row.gpu));
  if (!row.unknown_type.empty()) {
    return absl::UnimplementedError(StrCat("the simulator has no model of ", row.unknown_type));
  }
  ASSIGN_OR_RETURN(const Estimate estimate, simulator->Simulate(row.shape));
  return ResultCells(row, *simulator, estimate);
}

// The sheets' own columns, and then ours, which replace any of an earlier run.
Table& AddSimulatedTable(std::span<const ShapeSheet> sheets, Report& report) {
  Table& table = report.AddTable("simulated", "Simulated times", {});
  for (const ShapeSheet& sheet : sheets) {
    for (const std::string& name : sheet.columns) {
      if (table.FindColumn(name) || std::ranges::count(kResultColumns, name) > 0) continue;
      table.columns.push_back({.name = name, .hidden = name == "source"});
    }
  }
  for (const std::string_view name : kResultColumns) table.columns.push_back({std::string(name)});
  table.note = "From a model, not a measurement. About nine in ten real times lie in the range.";
  return table;
}

absl::StatusOr<Report> SimulateSheets(std::span<const ShapeSheet> sheets, const Flags& flags) {
  ASSIGN_OR_RETURN(std::optional<Device> chosen, DeviceNamedByFlags(flags));
  Simulators simulators(flags, std::move(chosen));
  Report report;
  Table& table = AddSimulatedTable(sheets, report);
  const size_t first_result = table.columns.size() - std::size(kResultColumns);
  for (const ShapeSheet& sheet : sheets) {
    report.warnings.insert(report.warnings.end(), sheet.warnings.begin(), sheet.warnings.end());
    SkippedRows skipped;
    for (const SheetRow& row : sheet.rows) {
      Row& cells = table.rows.emplace_back(table.columns.size());
      for (size_t i = 0; i < sheet.columns.size(); ++i) {
        const size_t column = *table.FindColumn(sheet.columns[i]);
        if (column < first_result) cells[column] = row.cells[i];
      }
      absl::StatusOr<Row> results = SimulateRow(row, simulators);
      if (results.ok()) {
        std::ranges::move(*results, cells.begin() + first_result);
      } else if (absl::IsInvalidArgument(results.status())) {
        return results.status();
      } else {
        skipped.Add(MessageOf(results.status()), row.line);
      }
    }
    skipped.AddWarnings(sheet.name, report.warnings);
    if (sheet.rows.empty()) report.warnings.push_back(StrCat(sheet.name, ": has no rows"));
  }
  return report;
}

}  // namespace

absl::StatusOr<Report> SimulateAnalysis(const Workload& workload, const Flags& flags) {
  std::vector<ShapeSheet> sheets;
  for (const NamedText& file : flags.Files("shapes")) {
    ASSIGN_OR_RETURN(sheets.emplace_back(),
                     ParseShapeSheet(file.name, file.contents, flags.Text("dtype", kDefaultType)));
  }
  if (flags.Has("calibrate") || flags.Has("cross-validate")) {
    RETURN_IF_ERROR(RefuseOneShape(flags, "a calibration"));
    RETURN_IF_ERROR(RefuseFlags(flags, {kOverrides},
                                "does not go with a calibration; give a GPU file instead"));
    return CalibrationReport(sheets, workload, flags);
  }
  if (flags.Has("from-scratch")) return InvalidArgument("--from-scratch needs --calibrate");
  if (!workload.jobs.empty()) {
    return InvalidArgument(
        "simulate takes jobs only to --calibrate; `report` simulates their shapes");
  }
  std::vector<std::string> warnings;
  if (sheets.empty()) {
    ASSIGN_OR_RETURN(sheets.emplace_back(), SheetOfFlags(flags, warnings));
  } else {
    RETURN_IF_ERROR(RefuseOneShape(flags, "--shapes"));
  }
  ASSIGN_OR_RETURN(Report report, SimulateSheets(sheets, flags));
  report.warnings.insert(report.warnings.end(), warnings.begin(), warnings.end());
  if (flags.Has("l1_bw_gbps")) {
    report.warnings.emplace_back("--l1_bw_gbps is ignored: the model has no use for it");
  }
  return report;
}

}  // namespace purlin
