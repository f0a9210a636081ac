#include "analysis/simulate/calibration_report.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "analysis/operators/operator_profile.h"
#include "analysis/simulate/calibration.h"
#include "analysis/simulate/chosen_device.h"
#include "analysis/simulate/simulator.h"
#include "base/statistics.h"
#include "base/strings.h"
#include "commands/diagnostics.h"

namespace purlin {
namespace {

struct MeasuredGpu {
  Simulator simulator;
  std::vector<Measurement> measurements;
};

// Measurements by the name of their GPU.
class MeasuredGpus {
 public:
  explicit MeasuredGpus(std::optional<Device> chosen) : chosen_(std::move(chosen)) {}

  absl::Status Add(const Device& device, Measurement measurement) {
    auto found = gpus_.find(device.name);
    if (found == gpus_.end()) found = gpus_.emplace(device.name, Simulator(device)).first;
    MeasuredGpu& gpu = found->second;
    RETURN_IF_ERROR(gpu.simulator.Simulate(measurement.shape).status());
    const Precision type = TypeOf(measurement.shape);
    if (!gpu.simulator.Supports(type)) {
      return InvalidArgument("%s has no %s", device.name, kPrecisionNames[type]);
    }
    gpu.measurements.push_back(std::move(measurement));
    return absl::OkStatus();
  }

  // A row's own GPU stands, since it says where the time was measured. The flags serve the rest.
  absl::Status Add(const SheetRow& row) {
    if (std::isnan(row.measured_us)) return InvalidArgument("no measured_us");
    if (!row.unknown_type.empty()) {
      return InvalidArgument("the simulator has no model of %s", row.unknown_type);
    }
    const bool unnamed = row.gpu.empty() || TypicalDeviceOf(row.gpu) != nullptr;
    if (unnamed && !chosen_) return InvalidArgument("no GPU model is named; give --arch");
    const bool is_chosen = chosen_ && (unnamed || EqualsIgnoringCase(row.gpu, chosen_->name));
    ASSIGN_OR_RETURN(const Device device, is_chosen ? *chosen_ : FindDevice(row.gpu));
    return Add(device, {row.shape, row.measured_us, ModelOfSource(row.source),
                        row.source.starts_with("trace:"), row.origami_us});
  }

  void DropSparseKinds(std::vector<std::string>& warnings) {
    for (auto& [name, gpu] : gpus_) {
      std::array<int, kKernelKinds> rows{};
      for (const Measurement& row : gpu.measurements) ++rows[KindOf(row.shape)];
      std::erase_if(gpu.measurements, [&](const Measurement& row) {
        return rows[KindOf(row.shape)] < kMinRowsOfKind;
      });
      for (size_t kind = 0; kind < kKernelKinds; ++kind) {
        if (rows[kind] == 0 || rows[kind] >= kMinRowsOfKind) continue;
        warnings.push_back(StrCat("did not calibrate ", KindName(kind), " of ", name, ": it has ",
                                  Counted(rows[kind], "shape"), " and needs ", kMinRowsOfKind));
      }
    }
  }

  const std::map<std::string, MeasuredGpu>& all() const { return gpus_; }

 private:
  std::optional<Device> chosen_;
  std::map<std::string, MeasuredGpu> gpus_;
};

// Each shape's median time is one measurement, and the job is its model.
absl::Status AddJob(const Workload& one_job, const std::optional<Device>& chosen,
                    MeasuredGpus& gpus, Diagnostics& diagnostics) {
  const std::string& name = one_job.jobs.front().name;
  ASSIGN_OR_RETURN(const OperatorProfile profile,
                   ProfileOperators(one_job, {.device = chosen}, &diagnostics));
  std::map<std::string, int64_t> left_out;  // by cause
  bool has_shapes = false;
  for (const ModelledOperator& op : profile.modelled) {
    if (!op.inside.empty() || !op.work.simulated || op.time.median <= 0) continue;
    has_shapes = true;
    absl::Status added = InvalidArgument("the files do not name a known GPU; give --arch");
    if (op.work.mask_unknown) {
      added = InvalidArgument("the trace does not say whether their attention is causal");
    } else if (op.device != nullptr && LabelOfDevice(*op.device) != op.device->name) {
      added = InvalidArgument("they ran on a part of the GPU, %s", LabelOfDevice(*op.device));
    } else if (op.device != nullptr) {
      added = gpus.Add(*op.device, {*op.work.simulated, op.time.median / 1e3, name, true});
    }
    if (!added.ok()) ++left_out[MessageOf(added)];
  }
  const std::string prefix = name.empty() ? "" : name + ": ";
  std::set<std::string> doubts;
  for (const RankTime& rank : profile.ranks) {
    if (!rank.gpu.empty() && !rank.gpu_doubt.empty()) doubts.insert(rank.gpu_doubt);
  }
  for (const std::string& doubt : doubts) diagnostics.AddWarning(prefix + doubt);
  if (!has_shapes) diagnostics.AddWarning(prefix + "no GEMM or attention has shapes");
  for (const auto& [cause, count] : left_out) {
    diagnostics.AddWarning(StrCat(prefix, "left out ", Counted(count, "shape"), ": ", cause));
  }
  return absl::OkStatus();
}

double RooflineMicroseconds(const SimulatedShape& shape, const Device& device) {
  return std::max(FlopsOf(shape) / (device.matrix[TypeOf(shape)].Nominal() * 1e6),
                  BytesOf(shape) / (device.bandwidth.Nominal() * 1e3));
}

Table& AddErrorsTable(Report& report) {
  Table& table = report.AddTable("errors", "Absolute error in percent",
                                 {{"gpu"}, {"operation"}, {"rows"}, {"shapes"}, {"models"}});
  for (const std::string_view method : {"held_out", "fitted", "before", "origami", "roofline"}) {
    table.columns.push_back({StrCat(method, "_median")});
    table.columns.push_back({StrCat(method, "_p90")});
  }
  table.note =
      "held_out: by constants fitted without the row's model. fitted: by constants fitted to every "
      "row. before: by the GPU's constants until now. roofline: by the data sheet.";
  return table;
}

void AddErrorRow(const MeasuredGpu& gpu, const Calibration& calibration, bool gemm, bool traces,
                 Table& table) {
  std::array<std::vector<double>, 5> errors;
  std::set<std::string_view> models;
  int64_t shapes = 0;
  for (size_t i = 0; i < gpu.measurements.size(); ++i) {
    const Measurement& row = gpu.measurements[i];
    if (std::holds_alternative<GemmShape>(row.shape) != gemm) continue;
    if (traces && !row.from_trace) continue;
    ++shapes;
    models.insert(row.model);
    const double times[] = {calibration.held_out_us[i], calibration.fitted_us[i],
                            gpu.simulator.Simulate(row.shape)->timing.microseconds, row.origami_us,
                            RooflineMicroseconds(row.shape, gpu.simulator.device())};
    for (size_t method = 0; method < errors.size(); ++method) {
      if (!std::isfinite(times[method])) continue;
      errors[method].push_back(100 * std::abs(times[method] / row.microseconds - 1));
    }
  }
  if (shapes == 0) return;
  Row& cells = table.rows.emplace_back(Row{calibration.device.name, gemm ? "gemm" : "attention",
                                           traces ? "trace" : "all", shapes, models.size()});
  for (const std::vector<double>& values : errors) {
    cells.emplace_back(Quantile(values, 0.5));
    cells.emplace_back(Quantile(values, 0.9));
  }
}

void AddConstants(const Device& device, Table& table) {
  for (const auto& [kind, constants] : device.simulator) {
    for (const auto& [name, value] : constants) {
      table.rows.push_back({device.name, kind, name, value});
    }
  }
}

}  // namespace

absl::StatusOr<Report> CalibrationReport(std::span<const ShapeSheet> sheets,
                                         const Workload& workload, const Flags& flags) {
  ASSIGN_OR_RETURN(const std::optional<Device> chosen, DeviceNamedByFlags(flags));
  MeasuredGpus gpus(chosen);
  Report report;
  for (const ShapeSheet& sheet : sheets) {
    report.warnings.insert(report.warnings.end(), sheet.warnings.begin(), sheet.warnings.end());
    SkippedRows skipped;
    for (const SheetRow& row : sheet.rows) {
      if (const absl::Status added = gpus.Add(row); !added.ok()) {
        skipped.Add(MessageOf(added), row.line);
      }
    }
    skipped.AddWarnings(sheet.name, report.warnings);
  }
  Diagnostics diagnostics;
  for (const std::string& warning : workload.warnings) diagnostics.AddWarning(warning);
  for (const JobShards& job : workload.jobs) {
    RETURN_IF_ERROR(AddJob({{job}, {}, workload.progress}, chosen, gpus, diagnostics));
  }
  AddDiagnostics(diagnostics, report);
  const auto has_rows = [](const auto& entry) { return !entry.second.measurements.empty(); };
  if (std::ranges::none_of(gpus.all(), has_rows)) {
    return FailedPrecondition(
        "no measured GEMM or attention times: give traces recorded with shapes, or a CSV with "
        "measured_us%s",
        report.warnings.empty() ? "" : StrCat(" (", report.warnings.front(), ")"));
  }

  std::vector<std::string> sparse;
  gpus.DropSparseKinds(sparse);
  if (std::ranges::none_of(gpus.all(), has_rows)) {
    return FailedPrecondition("too few measured times: %s", Join(sparse, "; "));
  }
  report.warnings.insert(report.warnings.end(), sparse.begin(), sparse.end());

  const bool writes = flags.Has("calibrate");
  // Constants that have seen the held-out rows must not be where a cross-validation starts.
  const bool from_scratch = flags.Has("from-scratch") || flags.Has("cross-validate");
  Table& errors = AddErrorsTable(report);
  Table constants{"constants", "Fitted constants", {{"gpu"}, {"kind"}, {"constant"}, {"value"}}};
  Table files{"gpu_files", "GPU files", {{"gpu"}, {"contents"}}};
  constants.hidden = files.hidden = true;
  for (const auto& [name, gpu] : gpus.all()) {
    if (gpu.measurements.empty()) continue;
    ASSIGN_OR_RETURN(const Calibration calibration,
                     Calibrate(gpu.simulator.device(), gpu.measurements, from_scratch));
    for (const bool gemm : {true, false}) {
      for (const bool traces : {false, true}) AddErrorRow(gpu, calibration, gemm, traces, errors);
    }
    AddConstants(calibration.device, constants);
    files.rows.push_back({name, FormatDeviceFile(calibration.device)});
  }
  if (writes) {
    report.tables.push_back(std::move(constants));
    report.tables.push_back(std::move(files));
  }
  return report;
}

}  // namespace purlin
