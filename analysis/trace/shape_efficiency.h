// How close each modelled operator came to what its GPU can do.
//
//   aten::mm bf16 4096x4096x4096   mean 250 us   roofline 200 us   simulated 225 us
//
// The roofline is the least time that the GPU's sustained arithmetic and its data-sheet bandwidth
// allow. No kernel reaches it. The simulated time is that of a well-chosen kernel, and so the
// difference between it and the measured mean is time that could be won: 25 us a call, above.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/operators/operator_profile.h"
#include "analysis/simulate/simulator.h"

namespace purlin {

struct ShapeEfficiency {
  // The rates of a call that takes `ns`.
  double TflopsAt(double ns) const { return op.work.flops / ns / 1e3; }
  double TbpsAt(double ns) const { return op.work.bytes / ns / 1e3; }
  // Over the measured calls.
  Statistics Tflops() const { return op.calls_per_ns.Times(op.work.flops / 1e3); }
  Statistics Tbps() const { return op.calls_per_ns.Times(op.work.bytes / 1e3); }

  // NaN without an estimate.
  double SimulatedNs() const {
    return estimate ? 1e3 * estimate->timing.microseconds : kNullDouble;
  }
  // Of all the calls together, if each took the simulated time. Never negative.
  double PossibleSavingNs() const {
    return op.time.total * std::max(0.0, 1 - SimulatedNs() / op.time.mean);
  }

  ModelledOperator op;
  double roofline_ns = kNullDouble;  // NaN if the GPU, or its peak for this work, is unknown
  bool compute_bound = false;
  std::optional<Estimate> estimate;
};

// Calls whose time no other OperatorTime holds.
struct OperatorTime {
  OperatorSignature signature;
  std::string_view category;
  Statistics time;
  std::optional<size_t> modelled;  // into ShapeEfficiencies::modelled
};

struct ShapeEfficiencies {
  // One for each of OperatorProfile::modelled, in its order.
  std::vector<ShapeEfficiency> modelled;
  // The outermost of those, the costliest first. Calls that differ only in strides and the like are
  // joined, so that of their statistics only the time's count, total and mean hold.
  std::vector<ShapeEfficiency> joined;
  // Into `joined`: those with an estimate, the largest possible saving first.
  std::vector<size_t> simulated;
  double possible_saving_ns = 0;
  std::map<std::string, int64_t> not_simulated;  // how many shapes, by cause
  // Every launch that has an owner, once: under its outermost model, or else under its owner. The
  // costliest come first.
  std::vector<OperatorTime> operators;
};

ShapeEfficiencies RateShapes(const OperatorProfile& profile, bool simulate);

}  // namespace purlin
