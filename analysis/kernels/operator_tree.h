// The PyTorch or Triton operators of a rocprof-compute workload, as a tree for each line of the
// program that called them:
//
//   train.py:50            calls  dispatches   total
//   └ nn.Linear.forward        2           4   80 us
//     └ aten::addmm            2           4   80 us
//
// A marker gives an operator's path, and belongs to the launches that share its correlation ID.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/merge/rank.h"
#include "base/members.h"
#include "shard/workload.h"

namespace purlin {

struct OperatorChoice {
  std::string backend;             // "torch" or "triton"
  std::vector<std::string> globs;  // for whole paths; none keeps all
};

class OperatorTree {
 public:
  // Each level repeats the path above it, so memory grows with the square of the depth. Deeper
  // operators count in their ancestor at this depth, which is a judgement.
  static constexpr size_t kMaxDepth = 100;

  struct Totals {
    int64_t calls = 0;
    int64_t dispatches = 0;
    double weighted_ns = 0;
    double ns = 0;
    double shortest = kNullDouble;
    double longest = kNullDouble;

    void Add(const Totals& other);
  };
  struct Node {
    Totals totals;                          // with those of its descendants
    std::map<std::string, Totals> kernels;  // that it launched itself
  };
  // The calling line, then the operators from the outermost in.
  using Path = std::vector<std::string>;

  // A calling line, an operator or a kernel.
  struct Branch {
    std::string name;
    const Totals* totals;
    bool is_kernel = false;
    std::vector<size_t> children;  // the costliest first
  };

  // Every pass repeats the same calls, so only a rank's first pass is counted.
  static absl::StatusOr<OperatorTree> Of(const Rank& rank, const OperatorChoice& choice,
                                         double weight);
  void Merge(const OperatorTree& other);

  // An error that says why, if there is no operator.
  absl::Status CheckNotEmpty(const OperatorChoice& choice) const;
  std::set<std::string> Kernels() const;

  const std::map<Path, Node>& nodes() const { return nodes_; }
  // The first is the root above all calling lines. They point into the tree.
  std::vector<Branch> Branches() const;
  double TotalNs() const;
  bool too_deep() const { return too_deep_; }

 private:
  PURLIN_MEMBERS(nodes_, too_deep_, backends_);
  std::map<Path, Node> nodes_;
  bool too_deep_ = false;
  std::set<std::string> backends_;  // of all operators that launched something, chosen or not
};

// Whether the first rank of any job has markers. It reads no records, so it is quick. A shard
// that cannot be opened has none.
bool HasOperatorMarkers(const Workload& workload);

}  // namespace purlin
