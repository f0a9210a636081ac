#include "analysis/diagnose/known_rates.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "analysis/roofline/roofline.h"
#include "analysis/simulate/kernel_kind.h"
#include "analysis/trace/shape_efficiency.h"
#include "base/machine_failure.h"

namespace purlin {
namespace {

// No kernel reaches its roof, and none takes less than a few microseconds. These give what a good
// one does reach. By judgement.
constexpr double kReachableShareOfRoof = 0.8;
constexpr double kShortestKernelNs = 5'000;

double ReachableNs(double roof_ns) { return kShortestKernelNs + roof_ns / kReachableShareOfRoof; }

// With any library, since a job can change that.
bool WasMeasuredInFamily(const Device& device, const SimulatedShape& shape) {
  const KernelKind kind = KindOf(shape);
  const auto has_kind = [&](const Device& gpu) {
    return FamilyOf(gpu) == FamilyOf(device) &&
           std::ranges::any_of(gpu.simulator, [&](const auto& entry) {
             const std::optional<KernelKind> other = ParseKindName(entry.first);
             return other && other->operation == kind.operation && other->traits == kind.traits;
           });
  };
  return has_kind(device) || std::ranges::any_of(Devices(), has_kind);
}

std::pair<double, KnownRate> SimulatedRateOf(const ShapeEfficiency& shape) {
  const double share = shape.SimulatedNs() / shape.op.time.mean;
  const auto was_measured = [&](const SimulatedShape& part) {
    return WasMeasuredInFamily(*shape.op.device, part);
  };
  if (std::ranges::all_of(shape.op.work.SimulatedShapes(), was_measured))
    return {share, KnownRate::kSimulator};
  // Nobody has seen this GPU reach that time, so the error of borrowing is not promised as a gain.
  return {share * std::exp(kBorrowedSpread), KnownRate::kBorrowed};
}

}  // namespace

KnownRates RatesOfShapes(const ShapeEfficiencies& shapes) {
  KnownRates rates;
  for (const ShapeEfficiency& shape : shapes.joined) {
    const double mean = shape.op.time.mean;
    if (shape.estimate) {
      rates.try_emplace(NameOfShape(shape.op), SimulatedRateOf(shape));
    } else if (!std::isnan(shape.roofline_ns) && !shape.op.work.on_matrix_units &&
               !shape.op.work.irregular && !shape.compute_bound) {
      rates.try_emplace(NameOfShape(shape.op), ReachableNs(shape.roofline_ns) / mean,
                        KnownRate::kBandwidth);
    }
  }
  return rates;
}

absl::Status CountedKernels::Covers(const Rank& rank) const {
  if (measured_ || rank.passes.empty()) return absl::OkStatus();
  return absl::AbortedError("the roofline of the counters has not been measured");
}

absl::StatusOr<std::vector<double>> CountedKernels::SharesOf(const Rank& rank,
                                                             const Activity& activity) const {
  std::vector<double> shares;
  RETURN_IF_ERROR(Covers(rank));
  if (rank.passes.empty() || time_at_roof_.empty()) return shares;
  for (const GpuEvent& event : activity.events) {
    double& share = shares.emplace_back(1);
    const auto found = time_at_roof_.find(activity.NameOf(event));
    const auto ns = static_cast<double>(event.end - event.start);
    if (found != time_at_roof_.end() && ns > 0) share = ReachableNs(found->second * ns) / ns;
  }
  return shares;
}

absl::Status CountedKernels::Measure(const Workload& workload, const DiagnosisOptions& options) {
  measured_ = true;
  const std::string arch = options.device ? options.device->name : "";
  Diagnostics repeated;
  const auto roofline = AnalyzeRoofline({.jobs = workload.jobs, .progress = workload.progress},
                                        {.arch = arch}, repeated);
  // Other counters than the roofline's, or a GPU without ceilings, only leave kernels unjudged.
  if (!roofline.ok()) {
    return IsMachineFailure(roofline.status()) ? roofline.status() : absl::OkStatus();
  }
  for (const KernelRoofline& kernel : roofline->measured.kernels) {
    const double share = 1 - kernel.TimeAtStake() / kernel.total_ns;
    // On several GPU models, the one that promises least counts.
    if (share > 0) time_at_roof_[kernel.name] = std::max(time_at_roof_[kernel.name], share);
  }
  return absl::OkStatus();
}

}  // namespace purlin
