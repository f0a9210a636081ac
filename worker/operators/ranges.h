// GPU time by the labelled range that each kernel was launched in: roctx and Kokkos ranges, and
// PyTorch's annotations.
//
//   RangeTotals job;
//   job.Merge(RangeTotals::Of(activity), weight);  // for each rank, in order
//   job.AddTables(report);
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "base/string_pool.h"
#include "proto/report.h"
#include "worker/operators/activity.h"

namespace purlin {

class RangeTotals {
 public:
  RangeTotals() { names_.Intern(""); }
  static RangeTotals Of(const Activity& activity);

  // `weight` scales times, not counts.
  void Merge(const RangeTotals& other, double weight = 1);

  // `range_tree`, a row for each path of nested labels, and `ranges`, a row for each innermost
  // label and kernel. People see them only if a kernel was launched in some range.
  void AddTables(Report& report) const;

 private:
  struct Time {
    int64_t count = 0;
    double plain = 0;
    double weighted = 0;

    void Add(int64_t nanoseconds);
    void Add(const Time& other, double weight);
  };
  // Node 0 stands for no range. A parent comes before its children.
  struct Node {
    uint32_t parent = 0;
    uint32_t name = 0;
    uint32_t depth = 0;
    Time host;
    Time kernels;  // those for which it is the innermost range
  };
  using Pair = std::pair<uint32_t, uint32_t>;

  uint32_t Child(uint32_t parent, uint32_t name);
  void AddTree(Report& report) const;
  void AddKernelsByRange(Report& report) const;

  StringPool names_;  // of ranges and kernels; 0 is no range
  std::vector<Node> nodes_ = {Node()};
  absl::flat_hash_map<Pair, uint32_t> children_;  // by parent and name
  absl::flat_hash_map<Pair, Time> kernels_;       // by the names of range and kernel
};

}  // namespace purlin
