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
#include "analysis/wording.h"
#include "base/statistics.h"
#include "base/strings.h"
#include "gpu/roof.h"

namespace purlin {
namespace {

struct MeasuredGpus {
  std::vector<Simulator> simulators;      // as they were before the calibration
  std::map<std::string, size_t> numbers;  // of the simulators, by the name of their GPU
  std::vector<Measurement> measurements;
};

absl::Status AddMeasurement(const Device& device, Measurement measurement, MeasuredGpus& gpus) {
  const auto [number, is_new] = gpus.numbers.try_emplace(device.name, gpus.simulators.size());
  if (is_new) gpus.simulators.emplace_back(device);
  measurement.gpu = number->second;
  const Simulator& simulator = gpus.simulators[measurement.gpu];
  RETURN_IF_ERROR(simulator.Simulate(measurement.shape).status());
  const Precision type = TypeOf(measurement.shape);
  if (!simulator.Supports(type) && FlopsOf(measurement.shape) > 0) {
    return InvalidArgument("%s has no %s", device.name, kPrecisionNames[type]);
  }
  gpus.measurements.push_back(std::move(measurement));
  return absl::OkStatus();
}

// A row that names a model keeps it, since that is where the time was measured.
absl::Status AddMeasuredRow(const SheetRow& row, const std::string& sheet,
                            const std::optional<Device>& chosen, MeasuredGpus& gpus) {
  if (std::isnan(row.measured_us)) return InvalidArgument("no measured_us");
  RETURN_IF_ERROR(row.CheckType());
  const bool unnamed = row.gpu.empty() || TypicalDeviceOf(row.gpu) != nullptr;
  if (row.gpu.empty() && !chosen) return InvalidArgument("no GPU model is named; give --arch");
  const bool is_chosen = chosen && (unnamed || EqualsIgnoringCase(row.gpu, chosen->name));
  ASSIGN_OR_RETURN(const Device device, is_chosen ? *chosen : DeviceNamed(row.gpu));
  return AddMeasurement(device,
                        {row.shape, row.measured_us, ModelOfSource(row.source),
                         row.source.starts_with("trace:"), row.origami_us, 0, sheet},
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
  const std::string prefix = JobPrefix(name);
  std::set<std::string> doubts;
  for (const RankTime& rank : profile.ranks) {
    if (!rank.gpu.empty() && !rank.gpu_doubt.empty()) doubts.insert(rank.gpu_doubt);
  }
  for (const std::string& doubt : doubts) diagnostics.AddWarning(prefix + doubt);
  if (!has_shapes)
    diagnostics.AddWarning(prefix + "no operator that the simulator knows has shapes");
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
    std::set<std::string> assumed;
    for (const SheetRow& row : sheet.rows) {
      const absl::Status added = AddMeasuredRow(row, sheet.name, chosen, gpus);
      if (const Device* typical = TypicalDeviceOf(row.gpu); typical && !chosen && added.ok()) {
        assumed.insert(StrCat(sheet.name, ": took ", row.gpu, " for an ", typical->name,
                              "; --arch names another model"));
      }
      if (!added.ok()) skipped.Add(MessageOf(added), row.line);
    }
    std::vector<std::string> warnings = sheet.warnings;
    warnings.insert(warnings.end(), assumed.begin(), assumed.end());
    skipped.AddWarnings(sheet.name, warnings);
    for (const std::string& warning : warnings) diagnostics.AddWarning(warning);
  }
  for (const std::string& warning : workload.warnings) diagnostics.AddWarning(warning);
  for (const JobShards& job : workload.jobs) {
    RETURN_IF_ERROR(AddMeasuredJob({{job}, {}, workload.progress}, chosen, gpus, diagnostics));
  }
  return gpus;
}

// NaN for a type that has no matrix peak, and for a collective.
double DataSheetMicroseconds(const SimulatedShape& shape, const Device& device) {
  const double tflops = device.matrix[TypeOf(shape)].Nominal();
  if (tflops == 0 || FlopsOf(shape) == 0) return kNullDouble;
  return FindBindingRoof({{FlopsOf(shape), tflops * kTeraPerMicrosecond},
                          {BytesOf(shape), device.bandwidth.Nominal() * kGigaPerMicrosecond}})
      .time;
}

template <typename Filter>
PredictionErrors ErrorsOf(const MeasuredGpus& gpus, const Calibration& calibration,
                          std::string_view operation, bool only_traces, Filter counts) {
  std::array<std::vector<double>, 5> errors;  // in the order of PredictionErrors
  std::set<std::string_view> models;
  int64_t shapes = 0;
  for (size_t i = 0; i < gpus.measurements.size(); ++i) {
    const Measurement& row = gpus.measurements[i];
    if (kOperationNames[row.shape.index()] != operation || !counts(row)) continue;
    if (only_traces && !row.from_trace) continue;
    ++shapes;
    models.insert(row.model);
    const Simulator& before = gpus.simulators[row.gpu];
    const double times[] = {calibration.held_out_us[i], calibration.fitted_us[i],
                            before.Simulate(row.shape)->timing.microseconds, row.origami_us,
                            DataSheetMicroseconds(row.shape, before.device())};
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

template <typename Filter>
std::vector<PredictionErrors> ErrorsOfEachOperation(const MeasuredGpus& gpus,
                                                    const Calibration& calibration, Filter counts) {
  std::vector<PredictionErrors> all;
  for (const std::string_view operation : kOperationNames) {
    for (const bool only_traces : {false, true}) {
      const PredictionErrors errors = ErrorsOf(gpus, calibration, operation, only_traces, counts);
      if (errors.shapes > 0) all.push_back(errors);
    }
  }
  return all;
}

}  // namespace

absl::StatusOr<CalibratedGpus> CalibrateGpus(std::span<const ShapeSheet> sheets,
                                             const Workload& workload,
                                             const CalibrationOptions& options,
                                             Diagnostics& diagnostics) {
  ASSIGN_OR_RETURN(const MeasuredGpus measured,
                   CollectMeasurements(sheets, workload, options.device, diagnostics));
  CalibratedGpus result;
  std::vector<Device> devices(measured.simulators.size());
  std::ranges::transform(measured.simulators, devices.begin(), &Simulator::device);
  ASSIGN_OR_RETURN(const Calibration calibration,
                   Calibrate(devices, measured.measurements, options.from_scratch));
  std::vector<int64_t> unused_rows(devices.size());
  for (const SparseKind& kind : calibration.too_sparse) {
    unused_rows[kind.gpu] += kind.rows;
    result.warnings.push_back(StrCat("did not calibrate ", kind.name, " of ",
                                     devices[kind.gpu].name, ": it has ",
                                     Counted(kind.rows, "shape"), " and needs ", kMinRowsOfKind));
  }
  for (const auto& gpu : measured.numbers) {
    const auto is_own = [&](const Measurement& row) { return row.gpu == gpu.second; };
    if (std::ranges::count_if(measured.measurements, is_own) == unused_rows[gpu.second]) continue;
    result.gpus.push_back(
        {calibration.devices[gpu.second], ErrorsOfEachOperation(measured, calibration, is_own)});
  }
  for (const ShapeSheet& sheet : sheets) {
    const auto is_own = [&](const Measurement& row) { return row.sheet == sheet.name; };
    result.sheets[sheet.name] = ErrorsOfEachOperation(measured, calibration, is_own);
  }
  if (!result.gpus.empty()) return result;
  if (!result.warnings.empty()) {
    return FailedPrecondition("too few measured times: %s", Join(result.warnings, "; "));
  }
  const std::vector<std::string> causes = diagnostics.Warnings();
  return FailedPrecondition(
      "no measured times: give traces recorded with shapes, or a CSV with "
      "measured_us%s",
      causes.empty() ? "" : StrCat(" (", causes.front(), ")"));
}

}  // namespace purlin
