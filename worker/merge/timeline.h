// How a rank's GPU time divides into computing, communication, copies and idleness.
#pragma once

#include <cstdint>
#include <vector>

#include "gpu/kernel_names.h"
#include "proto/messages.h"
#include "proto/summary.pb.h"

namespace purlin {

struct Interval {
  int64_t start;
  int64_t end;
};

int64_t UnionLength(std::vector<Interval> intervals);

struct GpuInterval {
  Interval time;
  KernelWork work;
};

pb::Timeline MeasureTimeline(const std::vector<GpuInterval>& intervals);
void AddTimeline(const pb::Timeline& part, pb::Timeline& total);

}  // namespace purlin
