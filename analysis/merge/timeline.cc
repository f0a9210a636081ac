#include "analysis/merge/timeline.h"

#include <algorithm>
#include <utility>

namespace purlin {

void TimelineMeter::Add(Interval time, KernelWork work, size_t file) {
  if (file >= extents_.size()) extents_.resize(file + 1);
  Interval& extent = extents_[file] ? *extents_[file] : extents_[file].emplace(time);
  extent.end = std::max(extent.end, time.end);
  busy_.Add(time);
  if (work == KernelWork::kCopy) return copies_.Add(time);
  without_copies_.Add(time);
  (work == KernelWork::kCompute ? compute_ : communication_).Add(time);
}

pb::Timeline TimelineMeter::Finish() const {
  std::vector<Interval> observed;
  for (const std::optional<Interval>& extent : extents_) {
    if (extent) observed.push_back(*extent);
  }
  pb::Timeline timeline;
  timeline.set_elapsed_ns(UnionLength(std::move(observed)));
  timeline.set_busy_ns(busy_.length());
  timeline.set_compute_ns(compute_.length());
  timeline.set_communication_ns(communication_.length());
  timeline.set_copy_ns(copies_.length());
  timeline.set_exposed_communication_ns(without_copies_.length() - compute_.length());
  timeline.set_exposed_copy_ns(busy_.length() - without_copies_.length());
  return timeline;
}

void AddTimeline(const pb::Timeline& part, pb::Timeline& total) {
  total.set_elapsed_ns(total.elapsed_ns() + part.elapsed_ns());
  total.set_busy_ns(total.busy_ns() + part.busy_ns());
  total.set_compute_ns(total.compute_ns() + part.compute_ns());
  total.set_exposed_communication_ns(total.exposed_communication_ns() +
                                     part.exposed_communication_ns());
  total.set_exposed_copy_ns(total.exposed_copy_ns() + part.exposed_copy_ns());
  total.set_communication_ns(total.communication_ns() + part.communication_ns());
  total.set_copy_ns(total.copy_ns() + part.copy_ns());
}

}  // namespace purlin
