// GPU time by the labelled range that each kernel was launched in: roctx and Kokkos ranges, and
// PyTorch's annotations.
//
//   RangeTotals job;
//   job.Merge(RangeTotals::Of(activity, false), weight);  // for each rank, in order
//   job.tree().Flatten(), job.Kernels();
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "analysis/operators/span_tree.h"
#include "base/members.h"
#include "base/string_pool.h"

namespace purlin {

// The launches of one kernel that have one innermost range.
struct RangeKernel {
  std::string range;  // empty outside any
  std::string kernel;
  WeightedTime time;
};

class RangeTotals {
 public:
  RangeTotals() { names_.Intern(""); }
  static RangeTotals Of(const Activity& activity, bool include_unlinked);

  // `weight` scales times, not counts.
  void Merge(const RangeTotals& other, double weight = 1);

  const SpanTree& tree() const { return tree_; }
  // The costliest first.
  std::vector<RangeKernel> Kernels() const;

 private:
  using Pair = std::pair<uint32_t, uint32_t>;

  PURLIN_MEMBERS(tree_, names_, kernels_);
  SpanTree tree_;
  StringPool names_;                                 // of ranges and kernels; 0 is no range
  absl::flat_hash_map<Pair, WeightedTime> kernels_;  // by the names of range and kernel
};

}  // namespace purlin
