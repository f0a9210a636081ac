#include "analysis/calibrate/calibrate_gpus.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "analysis/calibrate/calibration.h"
#include "analysis/operators/operator_profile.h"
#include "analysis/simulate/chosen_device.h"
#include "analysis/simulate/simulator.h"
#include "base/statistics.h"
#include "base/strings.h"
#include "gpu/roof.h"

namespace purlin {
namespace {

struct MeasuredGpu {
  Simulator simulator;  // as it was before the calibration
  std::vector<Measurement> measurements;
};
using MeasuredGpus = std::map<std::string, MeasuredGpu>;  // by name

absl::Status AddMeasurement(const Device& device, Measurement measurement, MeasuredGpus& gpus) {
  if (!gpus.contains(device.name)) gpus.emplace(device.name, MeasuredGpu{Simulator(device)});
  MeasuredGpu& gpu = gpus.at(device.name);
  RETURN_IF_ERROR(gpu.simulator.Simulate(measurement.shape).status());
  const Precision type = TypeOf(measurement.shape);
  if (!gpu.simulator.Supports(type)) {
    return InvalidArgument("%s has no %s", device.name, kPrecisionNames[type]);
  }
  gpu.measurements.push_back(std::move(measurement));
  return absl::OkStatus();
}

// A row that names a model keeps it, since that is where the time was measured.
absl::Status AddMeasuredRow(const SheetRow& row, const std::optional<Device>& chosen,
                            MeasuredGpus& gpus) {
  if (std::isnan(row.measured_us)) return InvalidArgument("no measured_us");
  RETURN_IF_ERROR(row.CheckType());
  const bool unnamed = row.gpu.empty() || TypicalDeviceOf(row.gpu) != nullptr;
  if (unnamed && !chosen) return InvalidArgument("no GPU model is named; give --arch");
  const bool is_chosen = chosen && (unnamed || EqualsIgnoringCase(row.gpu, chosen->name));
  ASSIGN_OR_RETURN(const Device device, is_chosen ? *chosen : FindDevice(row.gpu));
  return AddMeasurement(device,
                        {row.shape, row.measured_us, ModelOfSource(row.source),
                         row.source.starts_with("trace:"), row.origami_us},
                        gpus);
}

// Each shape's median time is one measurement, and the job is its model.
absl::Status AddMeasuredJob(const Workload& one_job, const std::optional<Device>& chosen,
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
      added =
          AddMeasurement(*op.device, {*op.work.simulated, op.time.median / 1e3, name, true}, gpus);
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

absl::StatusOr<MeasuredGpus> CollectMeasurements(std::span<const ShapeSheet> sheets,
                                                 const Workload& workload,
                                                 const std::optional<Device>& chosen,
                                                 Diagnostics& diagnostics) {
  MeasuredGpus gpus;
  for (const ShapeSheet& sheet : sheets) {
    SkippedRows skipped;
    for (const SheetRow& row : sheet.rows) {
      const absl::Status added = AddMeasuredRow(row, chosen, gpus);
      if (!added.ok()) skipped.Add(MessageOf(added), row.line);
    }
    std::vector<std::string> warnings = sheet.warnings;
    skipped.AddWarnings(sheet.name, warnings);
    for (const std::string& warning : warnings) diagnostics.AddWarning(warning);
  }
  for (const std::string& warning : workload.warnings) diagnostics.AddWarning(warning);
  for (const JobShards& job : workload.jobs) {
    RETURN_IF_ERROR(AddMeasuredJob({{job}, {}, workload.progress}, chosen, gpus, diagnostics));
  }
  return gpus;
}

void DropSparseKinds(MeasuredGpu& gpu, std::vector<std::string>& warnings) {
  std::array<int, kKernelKinds> rows{};
  for (const Measurement& row : gpu.measurements) ++rows[KindOf(row.shape)];
  std::erase_if(gpu.measurements,
                [&](const Measurement& row) { return rows[KindOf(row.shape)] < kMinRowsOfKind; });
  for (size_t kind = 0; kind < kKernelKinds; ++kind) {
    if (rows[kind] == 0 || rows[kind] >= kMinRowsOfKind) continue;
    warnings.push_back(StrCat("did not calibrate ", KindName(kind), " of ",
                              gpu.simulator.device().name, ": it has ",
                              Counted(rows[kind], "shape"), " and needs ", kMinRowsOfKind));
  }
}

// NaN for a type that has no matrix peak.
double DataSheetMicroseconds(const SimulatedShape& shape, const Device& device) {
  const double tflops = device.matrix[TypeOf(shape)].Nominal();
  if (tflops == 0) return kNullDouble;
  return FindBindingRoof({{FlopsOf(shape), tflops * kTeraPerMicrosecond},
                          {BytesOf(shape), device.bandwidth.Nominal() * kGigaPerMicrosecond}})
      .time;
}

PredictionErrors ErrorsOf(const MeasuredGpu& gpu, const Calibration& calibration,
                          std::string_view operation, bool only_traces) {
  std::array<std::vector<double>, 5> errors;  // in the order of PredictionErrors
  std::set<std::string_view> models;
  int64_t shapes = 0;
  for (size_t i = 0; i < gpu.measurements.size(); ++i) {
    const Measurement& row = gpu.measurements[i];
    if (kOperationNames[row.shape.index()] != operation) continue;
    if (only_traces && !row.from_trace) continue;
    ++shapes;
    models.insert(row.model);
    const double times[] = {calibration.held_out_us[i], calibration.fitted_us[i],
                            gpu.simulator.Simulate(row.shape)->timing.microseconds, row.origami_us,
                            DataSheetMicroseconds(row.shape, gpu.simulator.device())};
    for (size_t method = 0; method < errors.size(); ++method) {
      if (!std::isfinite(times[method])) continue;
      errors[method].push_back(100 * std::abs(times[method] / row.microseconds - 1));
    }
  }
  const auto of = [&](size_t method) {
    return ErrorQuantiles{Quantile(errors[method], 0.5), Quantile(errors[method], 0.9)};
  };
  return {operation, only_traces, shapes, std::ssize(models), of(0), of(1), of(2), of(3), of(4)};
}

}  // namespace

absl::StatusOr<CalibratedGpus> CalibrateGpus(std::span<const ShapeSheet> sheets,
                                             const Workload& workload,
                                             const CalibrationOptions& options,
                                             Diagnostics& diagnostics) {
  ASSIGN_OR_RETURN(MeasuredGpus measured,
                   CollectMeasurements(sheets, workload, options.device, diagnostics));
  CalibratedGpus result;
  for (auto& [name, gpu] : measured) {
    DropSparseKinds(gpu, result.warnings);
    if (gpu.measurements.empty()) continue;
    ASSIGN_OR_RETURN(const Calibration calibration,
                     Calibrate(gpu.simulator.device(), gpu.measurements, options.from_scratch));
    result.gpus.push_back({calibration.device});
    for (const std::string_view operation : kOperationNames) {
      for (const bool only_traces : {false, true}) {
        const PredictionErrors errors = ErrorsOf(gpu, calibration, operation, only_traces);
        if (errors.shapes > 0) result.gpus.back().errors.push_back(errors);
      }
    }
  }
  if (!result.gpus.empty()) return result;
  if (!result.warnings.empty()) {
    return FailedPrecondition("too few measured times: %s", Join(result.warnings, "; "));
  }
  const std::vector<std::string> causes = diagnostics.Warnings();
  return FailedPrecondition(
      "no measured GEMM or attention times: give traces recorded with shapes, or a CSV with "
      "measured_us%s",
      causes.empty() ? "" : StrCat(" (", causes.front(), ")"));
}

}  // namespace purlin
