// Divides a rank's busy time among its GPU events, so that their shares add up to it.
#pragma once

#include <span>
#include <vector>

#include "base/intervals.h"
#include "gpu/kernel_names.h"

namespace purlin {

struct GpuInterval {
  Interval time;
  KernelWork work;
};

// Nanoseconds for each interval. At any moment, the time goes in equal parts to the compute kernels
// that run; if there are none, to the communication; and failing that, to the copies.
std::vector<double> ShareBusyTime(std::span<const GpuInterval> intervals);

}  // namespace purlin
