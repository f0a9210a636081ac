#include "analysis/operators/ranges.h"

#include <algorithm>
#include <string>
#include <tuple>

#include "base/cancellation.h"

namespace purlin {

RangeTotals RangeTotals::Of(const Activity& activity, bool include_unlinked) {
  RangeTotals totals;
  totals.tree_ = SpanTree::OfRanges(activity, include_unlinked);
  std::vector<uint32_t> kernel_of_text(activity.texts.size());
  std::vector<uint32_t> label_of_text(activity.texts.size());
  const auto label_of = [&](const HostSpan& range) {
    uint32_t& label = label_of_text[range.name];
    if (label == 0) label = totals.names_.Intern(LabelOfRange(activity.NameOf(range)));
    return label;
  };
  for (const GpuEvent& event : activity.events) {
    UnwindIfCancelled();
    if (event.kind != GpuEvent::Kind::kKernel || (event.unlinked && !include_unlinked)) continue;
    uint32_t& kernel = kernel_of_text[event.name];
    if (kernel == 0) kernel = totals.names_.Intern(activity.NameOf(event));
    const uint32_t label = event.range == kNoSpan ? 0 : label_of(activity.spans[event.range]);
    totals.kernels_[{label, kernel}].Add(event.end - event.start);
  }
  return totals;
}

void RangeTotals::Merge(const RangeTotals& other, double weight) {
  tree_.Merge(other.tree_, weight);
  std::vector<uint32_t> names(other.names_.size());
  for (size_t i = 0; i < names.size(); ++i) names[i] = names_.Intern(other.names_[i]);
  for (const auto& [key, time] : other.kernels_) {
    kernels_[{names[key.first], names[key.second]}].Add(time, weight);
  }
}

std::vector<RangeKernel> RangeTotals::Kernels() const {
  std::vector<RangeKernel> kernels;
  kernels.reserve(kernels_.size());
  for (const auto& [key, time] : kernels_) {
    kernels.push_back({names_[key.first], names_[key.second], time});
  }
  std::ranges::sort(kernels, [](const RangeKernel& a, const RangeKernel& b) {
    return std::tie(b.time.weighted, a.range, a.kernel) <
           std::tie(a.time.weighted, b.range, b.kernel);
  });
  return kernels;
}

}  // namespace purlin
