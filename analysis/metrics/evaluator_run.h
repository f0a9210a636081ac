// One graph run over the launches, pass by pass, on one thread.
//
//   while (!run.done()) {
//     for (each rank, in order) run.Scan(rank, tables);
//     run.EndPass();
//   }
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "analysis/metrics/evaluator.h"
#include "analysis/metrics/evaluator_graph.h"
#include "analysis/metrics/evaluator_kernels.h"
#include "base/exact_quantiles.h"
#include "base/status.h"

namespace purlin {

// The values of FormulaGraph::ShapeValue, by table and shape.
using ShapeTables = std::vector<std::vector<double>>;

class GraphRun {
 public:
  struct Options {
    // A launch's group from its shape, or -1 to leave it out.
    std::function<int64_t(uint32_t shape)> group_of;
    size_t groups = 0;           // at least this many
    size_t quantile_values = 0;  // how many values each series of quantiles may keep
  };

  GraphRun(FormulaGraph graph, Options options);

  bool done() const { return round_ > last_round_; }
  absl::Status Scan(const LaunchValues& launches, const ShapeTables& tables);
  // The same for rows that stand in for launches: only sums weighted by shape take them.
  absl::Status ScanStandIns(const LaunchValues& rows, const ShapeTables& tables);
  void EndPass();

  // Whether some column has been seen both measured and not.
  bool uneven() const { return uneven_; }
  bool measured(const std::string& column) const {
    return presence_[graph_.ColumnIndex(column)].some;
  }

  // Once done.
  size_t groups() const { return launches_.size(); }
  int64_t launches(size_t group) const { return launches_[group]; }
  double value(int node, size_t group) const { return values_[node][group]; }
  const Reduction& reduction(int node, size_t group) const { return reductions_[node][group]; }

 private:
  class RowGroupScan;
  struct Series {
    int feeder = -1;  // the one node, of those that share the series, that adds its values
    std::vector<double> fractions;
    std::optional<ExactQuantiles> quantiles;
  };
  struct Presence {
    bool some = false;
    bool gaps = false;
  };

  absl::Status ScanFor(const std::vector<int>& reducers, const LaunchValues& launches,
                       const ShapeTables& tables, bool stand_ins);
  void StartRound();
  void ComputeGroupValues();

  FormulaGraph graph_;
  Options options_;
  int round_ = 1;
  int last_round_ = 1;
  bool first_pass_ = true;
  bool uneven_ = false;
  std::vector<int> pending_;                        // the reducers that this pass feeds
  std::map<int, Series> series_;                    // by the node that the quantiles are of
  std::vector<std::vector<Reduction>> reductions_;  // by node and group
  std::vector<std::vector<double>> values_;         // by node and group
  std::vector<int64_t> launches_;                   // by group
  std::vector<Presence> presence_;                  // by column
};

}  // namespace purlin
