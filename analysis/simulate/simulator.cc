#include "analysis/simulate/simulator.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "analysis/simulate/attention_model.h"
#include "analysis/simulate/gemm_model.h"
#include "base/strings.h"
#include "gpu/roof.h"

namespace purlin {
namespace {

constexpr size_t kGemmKind = 0;
constexpr size_t kLibraries = kAttentionLibraryNames.size();
// What each borrowing adds to the spread, in quadrature. It is a judgement, of about the size of
// the spreads that were measured, and keeps a borrowed time from looking as sure as a measured one.
constexpr double kBorrowedSpread = 0.3;
// Backward kernels that borrow from forward ones get this share of their efficiency. In the shipped
// constants, where both are measured, the share lies between 0.5 and 0.75.
constexpr double kBackwardShare = 0.65;

size_t AttentionKind(bool backward, AttentionLibrary library) {
  return 1 + (backward ? kLibraries : 0) + static_cast<size_t>(library);
}
bool IsBackward(size_t kind) { return kind > kLibraries; }
AttentionLibrary LibraryOf(size_t kind) { return AttentionLibrary((kind - 1) % kLibraries); }

// Groups of kinds that can stand in for `kind`, the most alike first. PyTorch's own attention is
// unlike the specialised libraries, which are like one another.
std::vector<std::vector<size_t>> SimilarKinds(size_t kind) {
  if (kind == kGemmKind) return {{kind}};
  using enum AttentionLibrary;
  const AttentionLibrary own = LibraryOf(kind);
  const std::vector<AttentionLibrary> alike =
      own == kAten ? std::vector{kAten} : std::vector{own, own == kAiter ? kOther : kAiter};
  std::vector<std::vector<size_t>> groups;
  for (const auto& libraries : {alike, std::vector{kOther, kAiter, kAten}}) {
    for (const bool backward : {IsBackward(kind), false}) {
      std::vector<size_t>& group = groups.emplace_back();
      for (const AttentionLibrary library : libraries) {
        group.push_back(AttentionKind(backward, library));
      }
    }
  }
  return groups;
}

// The GPU itself, its relative, and then the other GPUs of its vendor.
std::vector<const Device*> SimilarGpus(const Device& device) {
  std::vector<const Device*> gpus = {&device};
  if (const Device* relative = DeviceInProductName(device.relative)) gpus.push_back(relative);
  const Device* namesake = DeviceInProductName(device.name);
  for (const Device& other : Devices()) {
    if (other.vendor == device.vendor && &other != namesake) gpus.push_back(&other);
  }
  return gpus;
}

// Whose constants serve a kind of kernel. `gpu` is null if no similar GPU has any.
struct ConstantsSource {
  const Device* gpu = nullptr;
  size_t kind = 0;
};

ConstantsSource FindConstants(const Device& device, size_t kind) {
  const std::vector<const Device*> gpus = SimilarGpus(device);
  for (const std::vector<size_t>& group : SimilarKinds(kind)) {
    for (const Device* gpu : gpus) {
      for (const size_t similar : group) {
        if (gpu->simulator.contains(KindName(similar))) return {gpu, similar};
      }
    }
  }
  return {};
}

double HardwareTime(const SimulatedShape& shape, const Machine& machine) {
  return FindBindingRoof({{FlopsOf(shape), machine.max_flops[TypeOf(shape)]},
                          {BytesOf(shape), machine.max_bandwidth}})
      .time;
}

bool IsSpreadKey(std::string_view name) {
  for (size_t type = 0; type < kPrecisions; ++type) {
    if (name == UnmeasuredKey(static_cast<Precision>(type))) return true;
  }
  return name == kSpreadKey;
}

}  // namespace

std::string UnmeasuredKey(Precision type) { return StrCat(kPrecisionNames[type], "_", kSpreadKey); }

size_t KindOf(const SimulatedShape& shape) {
  const auto* attention = std::get_if<AttentionShape>(&shape);
  return attention != nullptr ? AttentionKind(attention->backward, attention->library) : kGemmKind;
}

std::string KindName(size_t kind) {
  if (kind == kGemmKind) return "gemm";
  return StrCat("attention_", IsBackward(kind) ? "bwd_" : "fwd_",
                kAttentionLibraryNames[static_cast<size_t>(LibraryOf(kind))]);
}

std::span<const ConstantSpec> ConstantSpecsOf(size_t kind) {
  return kind == kGemmKind ? GemmConstantSpecs() : AttentionConstantSpecs();
}

Timing TimeShape(const SimulatedShape& shape, const Machine& machine, const Constants& constants,
                 const Tile* tile) {
  const auto* gemm = std::get_if<GemmShape>(&shape);
  Timing timing = gemm != nullptr
                      ? TimeGemm(*gemm, machine, constants, tile)
                      : TimeAttention(std::get<AttentionShape>(shape), machine, constants, tile);
  const double launch = constants[gemm != nullptr ? size_t{kGemmLaunch} : size_t{kAttentionLaunch}];
  timing.microseconds = std::max(timing.microseconds, launch + HardwareTime(shape, machine));
  return timing;
}

absl::Status ValidateConstants(const Device& device) {
  for (const auto& [kind_name, constants] : device.simulator) {
    size_t kind = 0;
    while (kind < kKernelKinds && KindName(kind) != kind_name) ++kind;
    if (kind == kKernelKinds) return InvalidArgument("unknown kind of kernel '%s'", kind_name);
    const std::span<const ConstantSpec> specs = ConstantSpecsOf(kind);
    for (const auto& [name, value] : constants) {
      constexpr ConstantSpec kSpread = {kSpreadKey, kTypicalSpread, 0, 20, 0};
      const auto found = std::ranges::find(specs, name, &ConstantSpec::name);
      if (found == specs.end() && !IsSpreadKey(name)) {
        return InvalidArgument("%s has no constant '%s'", kind_name, name);
      }
      const ConstantSpec& spec = found == specs.end() ? kSpread : *found;
      if (value < spec.lowest || value > spec.highest) {
        return InvalidArgument("%s: %s is %g, outside %g to %g", kind_name, name, value,
                               spec.lowest, spec.highest);
      }
    }
  }
  return absl::OkStatus();
}

Simulator::Simulator(Device device) : device_(std::move(device)), machine_(Machine::Of(device_)) {
  for (size_t kind = 0; kind < kKernelKinds; ++kind) kinds_[kind] = Resolve(kind);
}

Simulator::Kind Simulator::Resolve(size_t kind) const {
  const ConstantsSource source = FindConstants(device_, kind);
  const NamedConstants none;
  const NamedConstants& named = source.gpu ? source.gpu->simulator.at(KindName(source.kind)) : none;
  const auto value_of = [&](std::string_view name, double fallback) {
    const auto found = named.find(name);
    return found == named.end() ? fallback : found->second;
  };
  Kind resolved;
  for (const ConstantSpec& spec : ConstantSpecsOf(kind)) {
    resolved.constants.push_back(value_of(spec.name, spec.typical));
  }
  for (size_t type = 0; type < kPrecisions; ++type) {
    resolved.measured_types[type] = type == kFp16 || type == kBf16 ||
                                    named.contains(StrCat(kPrecisionNames[type], "_efficiency"));
    if (const auto kept = named.find(UnmeasuredKey(static_cast<Precision>(type)));
        kept != named.end()) {
      resolved.unmeasured_spreads[type] = kept->second;
    }
  }
  resolved.spread = value_of(kSpreadKey, kTypicalSpread);
  if (source.gpu == &device_ && source.kind == kind) return resolved;

  resolved.borrowed = source.gpu == nullptr
                          ? "typical constants"
                          : StrCat("borrows ", KindName(source.kind), " of ", source.gpu->name);
  resolved.spread = std::hypot(resolved.spread, kBorrowedSpread);
  if (IsBackward(kind) && !IsBackward(source.kind)) {
    resolved.constants[kAttentionEfficiency] *= kBackwardShare;
  }
  return resolved;
}

absl::StatusOr<Estimate> Simulator::Simulate(const SimulatedShape& shape) const {
  RETURN_IF_ERROR(ValidateShape(shape));
  const Kind& kind = kinds_[KindOf(shape)];
  std::vector<std::string> caveats;
  if (!kind.borrowed.empty()) caveats.push_back(kind.borrowed);
  Estimate estimate{.spread = kind.spread};
  const auto widen_range = [&](std::string why) {
    caveats.push_back(std::move(why));
    estimate.spread = std::hypot(estimate.spread, kBorrowedSpread);
  };

  Precision type = TypeOf(shape);
  if (type == kTf32 && !Supports(kTf32) && Supports(kFp32)) {
    widen_range("tf32 runs as fp32");
    type = kFp32;
  }
  if (!Supports(type)) {
    return absl::UnimplementedError(
        type > kInt8 ? StrCat("the simulator has no model of ", kPrecisionNames[type])
                     : StrCat(device_.name, " has no ", kPrecisionNames[type]));
  }
  if (const std::optional<double> earlier = kind.unmeasured_spreads[type]) {
    caveats.push_back(StrCat(kPrecisionNames[type], " borrows from the calibrated types"));
    estimate.spread = std::max(estimate.spread, *earlier);
  } else if (!kind.measured_types[type]) {
    widen_range(StrCat(kPrecisionNames[type], " borrows from 16-bit types"));
  }
  const auto* attention = std::get_if<AttentionShape>(&shape);
  if (attention != nullptr && IsDecode(*attention))
    widen_range("decode borrows from long sequences");
  estimate.basis = caveats.empty() ? "calibrated" : Join(caveats, "; ");

  const SimulatedShape run = WithType(shape, type);
  estimate.timing = TimeShape(run, machine_, kind.constants);
  const double factor = std::exp(estimate.spread);
  estimate.hardware_us = HardwareTime(run, machine_);
  estimate.low_us = std::max(estimate.timing.microseconds / factor, estimate.hardware_us);
  estimate.high_us = estimate.timing.microseconds * factor;
  return estimate;
}

}  // namespace purlin
