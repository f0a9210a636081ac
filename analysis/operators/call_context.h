// Finds what a trace says about a call besides its arguments (CallContext in models/work.h).
//
// vllm::moe_forward has no weights among its arguments, but the views that it takes of them are
// recorded within it. A convolution of PyTorch 1.x has no strides, but the next operator takes its
// result. A backward node has only the gradients, and its forward operator has the rest. For an
// operator of a replayed graph, those others are the ones in the capture.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/merge/rank.h"
#include "analysis/operators/activity.h"
#include "analysis/operators/models/operator_table.h"

namespace purlin {

// A context as ids of the activity's texts, which is cheap to make and to compare.
struct ContextIds {
  struct Call {
    TextId name, dims, strides, types, values;
    auto operator<=>(const Call&) const = default;
  };
  std::vector<Call> within;
  std::vector<Call> after;
  std::vector<Call> earlier;
  std::vector<std::pair<TextId, int64_t>> kernels;  // and workgroups

  auto operator<=>(const ContextIds&) const = default;
  CallContext Read(const StringPool& texts) const;
};

class ContextFinder {
 public:
  ContextFinder(const Rank& rank, const Activity& activity) : rank_(rank), activity_(activity) {}

  // `events` are those that the call's model covers.
  ContextIds Find(int32_t span, const ContextNeeds& needs, std::span<const uint32_t> events);

 private:
  using Spans = std::span<const HostSpan>;

  std::vector<ContextIds::Call> Earlier(Spans spans, const HostSpan& span, std::string_view names);
  int64_t WorkgroupsOf(const GpuEvent& event) const;

  const Rank& rank_;
  const Activity& activity_;
  // Of the trace or a capture: the operators with shapes that fit ContextNeeds::earlier, by start.
  std::map<std::pair<const HostSpan*, std::string_view>, std::vector<const HostSpan*>> named_;
};

}  // namespace purlin
