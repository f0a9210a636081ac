// GPU time by path of nested names: of labelled ranges, or of operators that call one another.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/operators/activity.h"
#include "base/string_pool.h"
#include "report/report.h"

namespace purlin {

// Nanoseconds. A bundle's weights scale `weighted` alone.
struct WeightedTime {
  int64_t count = 0;
  double plain = 0;
  double weighted = 0;

  void Add(int64_t nanoseconds);
  void Add(const WeightedTime& other, double weight);
};

class SpanTree {
 public:
  // Of every range, with the kernels that were launched in it.
  static SpanTree OfRanges(const Activity& activity, bool include_unlinked);
  // Of the operators that launched something, with their kernels, copies and fills.
  static SpanTree OfOperators(const Activity& activity, bool include_unlinked);

  void Merge(const SpanTree& other, double weight);
  // Whether any GPU work lies within a span.
  bool has_work() const;

  // A row for each path, in tree order with the costliest first. `noun` is "Range" or "Operator".
  Table& AddTable(std::string id, std::string title, std::string_view noun, Report& report) const;

 private:
  // Node 0 stands for no span. A parent comes before its children.
  struct Node {
    uint32_t parent = 0;
    uint32_t name = 0;
    uint32_t depth = 0;
    int64_t calls = 0;
    WeightedTime host;
    WeightedTime kernels;  // those for which it is the innermost
  };

  uint32_t Child(uint32_t parent, std::string_view name);
  uint32_t AddCall(uint32_t parent, std::string_view name, const HostSpan& span);

  StringPool names_;
  std::vector<Node> nodes_ = {Node()};
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> children_;  // by parent and name
};

// A range's name as the tables give it.
std::string_view LabelOfRange(std::string_view name);

}  // namespace purlin
