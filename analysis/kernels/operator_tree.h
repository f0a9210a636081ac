// The PyTorch or Triton operators of a rocprof-compute workload, as a tree for each line of the
// program that called them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/merge/rank.h"
#include "proto/query.h"
#include "report/report.h"

namespace purlin {

struct OperatorChoice {
  std::string backend;             // "torch" or "triton"
  std::vector<std::string> globs;  // for whole paths; none keeps all
  bool only_list = false;

  // Nothing if no operator flag is given.
  static absl::StatusOr<std::optional<OperatorChoice>> Parse(const Flags& flags);
};

class OperatorTree {
 public:
  // Each level repeats the path above it. Deeper operators count in their ancestor at this depth.
  static constexpr size_t kDeepest = 100;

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

  // Every pass repeats the same calls, so only a rank's first pass is counted.
  static absl::StatusOr<OperatorTree> Of(const Rank& rank, const OperatorChoice& choice,
                                         double weight);
  void Merge(const OperatorTree& other);

  // An error that says why, if there is no operator.
  absl::Status CheckNotEmpty(const OperatorChoice& choice) const;
  std::set<std::string> Kernels() const;

  // `operator_tree` and `operators`. `kernels` are the names in table 0.1.
  void AddTables(const std::vector<std::string>& kernels, Report& report) const;

 private:
  void AddTree(const std::vector<std::string>& kernels, Report& report) const;
  void AddSummary(Report& report) const;
  double AllTime() const;

  std::map<Path, Node> nodes_;
  bool too_deep_ = false;
  std::set<std::string> backends_;  // of all operators that launched something, chosen or not
};

}  // namespace purlin
