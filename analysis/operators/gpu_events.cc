#include "analysis/operators/gpu_events.h"

#include <algorithm>

namespace purlin {

void GpuEvents::Reserve(size_t events, size_t records) {
  entries_.reserve(events);
  records_.reserve(records);
}

GpuEvent& GpuEvents::Add(const GpuEvent& event) {
  entries_.push_back({AddSharedRecord(event), -1});
  return records_.back();
}

uint32_t GpuEvents::AddSharedRecord(const GpuEvent& record) {
  records_.push_back(record);
  return records_.size() - 1;
}

void GpuEvents::SortByStart() {
  const auto start_of = [&](const Entry& entry) {
    return entry.launch >= 0 ? launches_[entry.launch].start : records_[entry.record].start;
  };
  if (!std::ranges::is_sorted(entries_, {}, start_of))
    std::ranges::stable_sort(entries_, {}, start_of);
}

}  // namespace purlin
