#include "worker/simulate/model.h"

#include <algorithm>
#include <cmath>

namespace purlin {
namespace {

constexpr double kTeraPerMicrosecond = 1e6;
constexpr double kGigaPerMicrosecond = 1e3;
// Of the data sheet's rate, for a GPU file that gives only what is sustained.
constexpr double kTypicalSustainedShare = 0.7;

// Constants are measured against the data sheet of `reference`. Where both GPUs have a sustained
// rate of one kind, their ratio says more than the data sheets do.
double ModelledRate(const Rate& own, const Rate& reference, const Rate* built_in) {
  const bool stated_by_user =
      built_in == nullptr || own.sustained_origin != built_in->sustained_origin;
  if (own.sustained > 0 && reference.sustained > 0 &&
      (stated_by_user || own.sustained_origin == reference.sustained_origin)) {
    return reference.peak * (own.sustained / reference.sustained);
  }
  return own.peak > 0 ? own.peak : own.sustained / kTypicalSustainedShare;
}

const Rate& MatrixOrVector(const Device& device, size_t type) {
  return device.matrix[type].Achievable() > 0 ? device.matrix[type] : device.vector[type];
}

}  // namespace

Machine Machine::Of(const Device& device) {
  const Device* built_in = DeviceInProductName(device.name);
  const Device* relative = DeviceInProductName(device.relative);
  const Device* reference = relative != nullptr ? relative : built_in;
  if (reference == nullptr) reference = &device;

  Machine machine;
  machine.compute_units = device.compute_units;
  machine.cycles = device.clock_mhz;
  machine.cache_bytes = device.cache_mb * 1e6;
  machine.bandwidth =
      kGigaPerMicrosecond * ModelledRate(device.bandwidth, reference->bandwidth,
                                         built_in != nullptr ? &built_in->bandwidth : nullptr);
  machine.most_bandwidth = kGigaPerMicrosecond * device.bandwidth.Nominal();
  for (size_t type = 0; type < kPrecisions; ++type) {
    const Rate& rate = MatrixOrVector(device, type);
    machine.flops[type] =
        kTeraPerMicrosecond * ModelledRate(rate, MatrixOrVector(*reference, type),
                                           built_in ? &MatrixOrVector(*built_in, type) : nullptr);
    machine.most_flops[type] = kTeraPerMicrosecond * std::min(rate.Achievable(), rate.Nominal());
  }
  return machine;
}

Bound LongestOf(const std::array<double, 4>& times) {
  return static_cast<Bound>(std::ranges::max_element(times) - times.begin());
}

double WavesWithTail(double waves, double tail) {
  return waves <= 1 ? 1 : waves + tail * (std::ceil(waves) - waves);
}

double EfficiencyForType(double efficiency, Precision type) {
  return type == kFp32 || type == kFp64 ? std::sqrt(efficiency) : efficiency;
}

}  // namespace purlin
