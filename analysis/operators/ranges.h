// GPU time by the labelled range that each kernel was launched in: roctx and Kokkos ranges, and
// PyTorch's annotations.
//
//   RangeTotals job;
//   job.Merge(RangeTotals::Of(activity, false), weight);  // for each rank, in order
//   job.AddTables(report);
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/operators/span_tree.h"
#include "base/string_pool.h"
#include "report/report.h"

namespace purlin {

class RangeTotals {
 public:
  RangeTotals() { names_.Intern(""); }
  static RangeTotals Of(const Activity& activity, bool include_unlinked);

  // `weight` scales times, not counts.
  void Merge(const RangeTotals& other, double weight = 1);

  // `range_tree`, a row for each path of nested labels, and `ranges`, a row for each innermost
  // label and kernel. People see them only if a kernel was launched in some range.
  void AddTables(Report& report) const;

 private:
  using Pair = std::pair<uint32_t, uint32_t>;

  void AddKernelsByRange(Report& report) const;

  SpanTree tree_;
  StringPool names_;                                 // of ranges and kernels; 0 is no range
  absl::flat_hash_map<Pair, WeightedTime> kernels_;  // by the names of range and kernel
};

}  // namespace purlin
