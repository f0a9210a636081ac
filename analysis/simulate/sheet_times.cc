#include "analysis/simulate/sheet_times.h"

#include <map>
#include <utility>

#include "analysis/simulate/chosen_device.h"
#include "base/strings.h"

namespace purlin {
namespace {

constexpr std::string_view kDefaultGpu = "MI300X";

Device WithChanges(Device device, const HardwareChanges& changes) {
  const int64_t units = changes.compute_units.value_or(device.compute_units);
  const double clock = changes.clock_mhz.value_or(device.clock_mhz);
  const double speedup = (clock / device.clock_mhz) * units / device.compute_units;
  for (auto* rates : {&device.matrix, &device.vector}) {
    for (Rate& rate : *rates) rate.Scale(speedup);
  }
  if (changes.bandwidth_gbps) {
    device.bandwidth.Scale(*changes.bandwidth_gbps / device.bandwidth.Nominal());
  }
  device.compute_units = static_cast<int>(units);
  device.clock_mhz = clock;
  return device;
}

// NotFound and Unimplemented cost only this row. `simulators` are kept by the name of their GPU.
absl::StatusOr<ShapeTime> SimulateRow(const SheetRow& row, const SheetTimesOptions& options,
                                      std::map<std::string, Simulator>& simulators) {
  const std::string gpu(options.device || row.gpu.empty() ? kDefaultGpu : row.gpu);
  if (!simulators.contains(gpu)) {
    absl::StatusOr<Device> device = options.device ? *options.device : DeviceNamed(gpu);
    if (!device.ok()) return absl::NotFoundError(device.status().message());
    simulators.emplace(gpu, WithChanges(*std::move(device), options.changes));
  }
  RETURN_IF_ERROR(row.CheckType());
  const Simulator& simulator = simulators.at(gpu);
  ASSIGN_OR_RETURN(const Estimate estimate, simulator.Simulate(row.shape));
  const double time = estimate.timing.microseconds;
  return ShapeTime{simulator.device().name, estimate,
                   FlopsOf(row.shape) / time / kTeraPerMicrosecond,
                   BytesOf(row.shape) / time / kTeraPerMicrosecond};
}

}  // namespace

absl::StatusOr<SheetTimes> SimulateSheet(const ShapeSheet& sheet,
                                         const SheetTimesOptions& options) {
  SheetTimes times{.warnings = sheet.warnings};
  std::map<std::string, Simulator> simulators;
  SkippedRows skipped;
  for (const SheetRow& row : sheet.rows) {
    absl::StatusOr<ShapeTime> time = SimulateRow(row, options, simulators);
    if (absl::IsInvalidArgument(time.status())) return time.status();
    if (!time.ok()) skipped.Add(MessageOf(time.status()), row.line);
    times.rows.push_back(time.ok() ? std::optional(*std::move(time)) : std::nullopt);
  }
  skipped.AddWarnings(sheet.name, times.warnings);
  if (sheet.rows.empty()) times.warnings.push_back(StrCat(sheet.name, ": has no rows"));
  return times;
}

}  // namespace purlin
