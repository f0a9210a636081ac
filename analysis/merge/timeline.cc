#include "analysis/merge/timeline.h"

#include <algorithm>
#include <utility>

namespace purlin {
namespace {

Interval ExtentOf(const std::vector<GpuInterval>& intervals) {
  Interval extent = {INT64_MAX, INT64_MIN};
  for (const auto& [time, work] : intervals) {
    extent = {std::min(extent.start, time.start), std::max(extent.end, time.end)};
  }
  return extent;
}

}  // namespace

pb::Timeline MeasureTimeline(const std::vector<GpuInterval>& intervals) {
  pb::Timeline timeline;
  if (intervals.empty()) return timeline;
  const auto [first, last] = ExtentOf(intervals);
  const auto length_of = [&](std::initializer_list<KernelWork> kinds) {
    std::vector<Interval> chosen;
    for (const auto& [time, work] : intervals) {
      if (std::ranges::find(kinds, work) != kinds.end()) chosen.push_back(time);
    }
    return UnionLength(std::move(chosen));
  };
  using enum KernelWork;
  const int64_t without_copies = length_of({kCompute, kCommunication});
  timeline.set_elapsed_ns(last - first);
  timeline.set_busy_ns(length_of({kCompute, kCommunication, kCopy}));
  timeline.set_compute_ns(length_of({kCompute}));
  timeline.set_communication_ns(length_of({kCommunication}));
  timeline.set_copy_ns(length_of({kCopy}));
  timeline.set_exposed_communication_ns(without_copies - timeline.compute_ns());
  timeline.set_exposed_copy_ns(timeline.busy_ns() - without_copies);
  return timeline;
}

pb::Timeline MeasureFiles(std::vector<std::vector<GpuInterval>> files) {
  std::erase_if(files, [](const auto& file) { return file.empty(); });
  std::vector<std::pair<Interval, size_t>> extents;
  extents.reserve(files.size());
  for (size_t file = 0; file < files.size(); ++file)
    extents.emplace_back(ExtentOf(files[file]), file);
  std::ranges::sort(extents, {}, [](const auto& extent) { return extent.first.start; });

  pb::Timeline timeline;
  std::vector<GpuInterval> stretch;
  int64_t end = INT64_MIN;
  for (const auto& [extent, file] : extents) {
    if (extent.start > end) {
      AddTimeline(MeasureTimeline(std::exchange(stretch, std::move(files[file]))), timeline);
    } else {
      stretch.insert(stretch.end(), files[file].begin(), files[file].end());
    }
    end = std::max(end, extent.end);
  }
  AddTimeline(MeasureTimeline(stretch), timeline);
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
