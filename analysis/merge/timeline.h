// How a rank's GPU time divides into computing, communication, copies and idleness.
#pragma once

#include <cstdint>
#include <vector>

#include "base/intervals.h"
#include "gpu/kernel_names.h"
#include "proto/messages.h"
#include "proto/summary.pb.h"

namespace purlin {

struct GpuInterval {
  Interval time;
  KernelWork work;
};

pb::Timeline MeasureTimeline(const std::vector<GpuInterval>& intervals);
// Each element holds one file's intervals. Files that overlap in time are one stretch. The time
// between stretches, such as separate passes or capture windows, was not observed, and is not
// idleness.
pb::Timeline MeasureFiles(std::vector<std::vector<GpuInterval>> files);
void AddTimeline(const pb::Timeline& part, pb::Timeline& total);

}  // namespace purlin
