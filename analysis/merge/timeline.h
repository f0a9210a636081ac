// How a rank's GPU time divides into computing, communication, copies and idleness.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/intervals.h"
#include "gpu/kernel_names.h"
#include "proto/messages.h"
#include "proto/summary.pb.h"

namespace purlin {

// Takes the GPU's work in order of start. Files that overlap in time are one stretch. The time
// between stretches, such as separate passes or capture windows, was not observed, and is not
// idleness.
class TimelineMeter {
 public:
  void Add(Interval time, KernelWork work, size_t file = 0);
  pb::Timeline Finish() const;

 private:
  std::vector<std::optional<Interval>> extents_;  // by file
  IntervalUnion busy_, without_copies_, compute_, communication_, copies_;
};

void AddTimeline(const pb::Timeline& part, pb::Timeline& total);

}  // namespace purlin
