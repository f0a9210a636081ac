#include "analysis/calibrate/calibration.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/calibrate/fit.h"
#include "analysis/simulate/gemm_model.h"
#include "analysis/simulate/simulator.h"
#include "base/parallel.h"
#include "base/statistics.h"
#include "base/strings.h"

namespace purlin {
namespace {

// These limits are judgements, not measurements.
// A model's rows share its library version and machine, so together they weigh at most this many.
constexpr double kMaxRowsOfOneModel = 10;
// With fewer rows, the efficiency of a type would follow the noise of one or two shapes.
constexpr int kMinRowsOfType = 5;
// Each fold is a whole fit, so this bounds the time. Further models share folds.
constexpr size_t kMaxFolds = 32;
// Keeps absurd measurements from giving a file that ValidateConstants would refuse.
constexpr double kMaxSpread = 10;
// The earlier spread counts as this many rows, so that a handful cannot promise a narrow range.
constexpr double kRowsOfEarlierSpread = 4;

double FourDigits(double value) { return ParseDouble(absl::StrFormat("%.4g", value)).value(); }

// 16-bit types are the reference. Another has its own efficiency once there are enough rows of it.
std::vector<size_t> FreeConstants(size_t kind, std::span<const FitRow> rows) {
  const bool gemm = kind == KindOf(GemmShape{});
  std::vector<size_t> free(gemm ? size_t{kGemmTypeEfficiency} : ConstantSpecsOf(kind).size());
  for (size_t i = 0; i < free.size(); ++i) free[i] = i;
  for (const Precision type : {kFp64, kFp32, kTf32, kFp8, kInt8}) {
    const auto has_type = [&](const FitRow& row) { return TypeOf(row.shape) == type; };
    if (gemm && std::ranges::count_if(rows, has_type) >= kMinRowsOfType) {
      free.push_back(size_t{kGemmTypeEfficiency} + type);
    }
  }
  return free;
}

std::vector<FitRow> WeightedRows(std::span<const Measurement* const> measurements, size_t kind) {
  std::map<std::string_view, int> rows_of_model;
  for (const Measurement* row : measurements) {
    if (KindOf(row->shape) == kind) ++rows_of_model[row->model];
  }
  std::vector<FitRow> rows;
  for (const Measurement* row : measurements) {
    if (KindOf(row->shape) != kind) continue;
    rows.push_back(
        {row->shape, row->microseconds, 1 / (1 + rows_of_model[row->model] / kMaxRowsOfOneModel)});
  }
  return rows;
}

Device FitDevice(const Simulator& before, std::span<const Measurement* const> measurements,
                 bool from_scratch) {
  Device device = before.device();
  for (size_t kind = 0; kind < kKernelKinds; ++kind) {
    const std::vector<FitRow> rows = WeightedRows(measurements, kind);
    if (rows.empty()) continue;
    const std::span<const ConstantSpec> specs = ConstantSpecsOf(kind);
    Constants start = before.constants(kind);
    if (from_scratch) std::ranges::transform(specs, start.begin(), &ConstantSpec::typical);
    const std::vector<size_t> free = FreeConstants(kind, rows);
    const Constants fitted = FitConstants(rows, before.machine(), start, free);
    NamedConstants& named = device.simulator[KindName(kind)];
    for (size_t i = 0; i < specs.size(); ++i) {
      if (std::ranges::count(free, i) > 0 || fitted[i] != specs[i].typical) {
        named[std::string(specs[i].name)] = FourDigits(fitted[i]);
      }
    }
  }
  return device;
}

// Numbers the models in order of name. Returns each measurement's fold.
std::vector<size_t> AssignFolds(std::span<const Measurement> measurements, size_t& folds) {
  std::map<std::string_view, size_t> numbers;
  for (const Measurement& row : measurements) numbers[row.model];
  size_t next = 0;
  for (auto& [model, number] : numbers) number = next++ % kMaxFolds;
  folds = std::min(next, kMaxFolds);
  std::vector<size_t> assigned;
  for (const Measurement& row : measurements) assigned.push_back(numbers[row.model]);
  return assigned;
}

// 16-bit types, and those with a borrowed efficiency, would otherwise pass for measured.
void MarkUnmeasuredTypes(const Simulator& before, std::span<const Measurement> measurements,
                         size_t kind, NamedConstants& named) {
  std::array<int, kPrecisions> rows{};
  for (const Measurement& row : measurements) {
    if (KindOf(row.shape) == kind) ++rows[TypeOf(row.shape)];
  }
  for (size_t i = 0; i < kPrecisions; ++i) {
    const auto type = static_cast<Precision>(i);
    const bool is_reference = type == kFp16 || type == kBf16;
    const bool has_rows =
        is_reference ? rows[kFp16] + rows[kBf16] >= kMinRowsOfKind : rows[type] >= kMinRowsOfType;
    if (has_rows || before.IsMeasured(kind, type)) {
      named.erase(UnmeasuredKey(type));
    } else if (is_reference || named.contains(StrCat(kPrecisionNames[type], "_efficiency"))) {
      named.try_emplace(UnmeasuredKey(type),
                        FourDigits(std::min(kMaxSpread, before.SpreadOf(kind))));
    }
  }
}

void SetSpreads(const Simulator& before, bool from_scratch,
                std::span<const Measurement> measurements, Calibration& calibration) {
  std::map<size_t, std::vector<double>> errors;
  std::map<size_t, std::vector<double>> trace_errors;
  for (size_t i = 0; i < measurements.size(); ++i) {
    const double held_out = calibration.held_out_us[i];
    const double predicted = std::isnan(held_out) ? calibration.fitted_us[i] : held_out;
    const double error = std::abs(std::log(predicted / measurements[i].microseconds));
    errors[KindOf(measurements[i].shape)].push_back(error);
    if (measurements[i].from_trace) trace_errors[KindOf(measurements[i].shape)].push_back(error);
  }
  for (const auto& [kind, values] : errors) {
    // Real runs are harder to predict than benchmark loops, and are what users ask about.
    const double seen = std::fmax(Quantile(values, 0.9), Quantile(trace_errors[kind], 0.9));
    const double rows = values.size();
    const double earlier = from_scratch ? kTypicalSpread : before.SpreadOf(kind);
    double spread = (rows * seen + kRowsOfEarlierSpread * earlier) / (rows + kRowsOfEarlierSpread);
    // Errors on the rows that were fitted can only show that the range is too narrow.
    if (std::isnan(calibration.held_out_us.front())) spread = std::max(spread, earlier);
    NamedConstants& named = calibration.device.simulator[KindName(kind)];
    named[std::string(kSpreadKey)] = FourDigits(std::min(kMaxSpread, spread));
    MarkUnmeasuredTypes(before, measurements, kind, named);
  }
}

}  // namespace

absl::StatusOr<Calibration> Calibrate(const Device& device,
                                      std::span<const Measurement> measurements,
                                      bool from_scratch) {
  Device start = device;
  if (from_scratch) start.simulator.clear();
  const Simulator before(std::move(start));
  size_t folds = 0;
  const std::vector<size_t> fold_of = AssignFolds(measurements, folds);
  if (folds < 2) folds = 0;

  Calibration calibration;
  calibration.fitted_us.resize(measurements.size());
  calibration.held_out_us.resize(measurements.size(), kNullDouble);
  // The task after the last fold leaves out nothing.
  RETURN_IF_ERROR(ParallelFor(folds + 1, [&](size_t fold) -> absl::Status {
    const bool whole = fold == folds;
    std::vector<const Measurement*> seen;
    for (size_t i = 0; i < measurements.size(); ++i) {
      if (whole || fold_of[i] != fold) seen.push_back(&measurements[i]);
    }
    const Simulator after(FitDevice(before, seen, from_scratch));
    if (whole) calibration.device = after.device();
    for (size_t i = 0; i < measurements.size(); ++i) {
      if (!whole && fold_of[i] != fold) continue;
      ASSIGN_OR_RETURN(const Estimate estimate, after.Simulate(measurements[i].shape));
      (whole ? calibration.fitted_us : calibration.held_out_us)[i] = estimate.timing.microseconds;
    }
    return absl::OkStatus();
  }));
  SetSpreads(before, from_scratch, measurements, calibration);
  return calibration;
}

std::string ModelOfSource(std::string_view source) {
  source = source.substr(0, source.find('#'));
  std::string model = Lower(source.substr(source.rfind(':') + 1));
  std::erase_if(model, [](char c) { return absl::ascii_ispunct(c) || c == ' '; });
  return model;
}

}  // namespace purlin
