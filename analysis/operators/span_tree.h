// GPU time by path of nested names: of labelled ranges, of operators that call one another, or of
// nn.Modules.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/operators/activity.h"
#include "base/members.h"
#include "base/string_pool.h"

namespace purlin {

// Nanoseconds. A bundle's weights scale `weighted` alone.
struct WeightedTime {
  int64_t count = 0;
  double plain = 0;
  double weighted = 0;

  void Add(int64_t nanoseconds);
  void Add(const WeightedTime& other, double weight);
};

// All spans that have one path of names.
struct SpanTime {
  std::string name;
  std::string path;    // "step > forward > attention"
  uint32_t depth = 0;  // from 1; 0 stands for the GPU work outside any span
  int64_t calls = 0;
  WeightedTime host;      // how long they were open on the CPU
  WeightedTime within;    // the GPU work that they, and the spans within them, launched
  WeightedTime self;      // the same without the spans within them
  double percent = 0;     // `within`, of all GPU work
  WeightedTime backward;  // for a module, the part of `within` that is of a backward pass
};

// Whether any GPU work lies within a span.
bool HasWork(std::span<const SpanTime> tree);

class SpanTree {
 public:
  // Of every range, with the kernels that were launched in it.
  static SpanTree OfRanges(const Activity& activity, bool include_unlinked);
  // Of the operators that launched something, with their kernels, copies and fills.
  static SpanTree OfOperators(const Activity& activity, bool include_unlinked);
  // Of every nn.Module, with its kernels (python_frames.h).
  static SpanTree OfModules(const Activity& activity, bool include_unlinked);

  void Merge(const SpanTree& other, double weight);
  // Each path before those within it, and the costliest first. Last comes the work outside any.
  std::vector<SpanTime> Flatten() const;

 private:
  // Node 0 stands for no span. A parent comes before its children.
  struct Node {
    uint32_t parent = 0;
    uint32_t name = 0;
    uint32_t depth = 0;
    int64_t calls = 0;
    WeightedTime host;
    WeightedTime kernels;   // those for which it is the innermost
    WeightedTime backward;  // a part of those
  };

  uint32_t Child(uint32_t parent, std::string_view name);
  uint32_t AddCall(uint32_t parent, std::string_view name, const HostSpan& span);

  PURLIN_MEMBERS(names_, nodes_, children_);
  StringPool names_;
  std::vector<Node> nodes_ = {Node()};
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> children_;  // by parent and name
};

// Stands for all of PyTorch's step annotations. Each by itself would only repeat the same paths.
inline constexpr std::string_view kStepLabel = "ProfilerStep";

// A range's name as a tree gives it. Never empty.
std::string_view LabelOfRange(std::string_view name);

}  // namespace purlin
