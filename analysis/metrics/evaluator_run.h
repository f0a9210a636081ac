// One graph run over the launches, pass by pass.
//
//   while (!run.done()) {
//     const GraphPass pass = run.NextPass(tables);
//     for (each piece of the launches, in order) run.Add(*pass.Gather(piece));
//     run.EndPass();
//   }
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "analysis/metrics/evaluator_pass.h"

namespace purlin {

struct QuantileBudget {
  size_t values = 0;      // that each series of quantiles may keep
  bool too_many = false;  // the launches are known to be more
};

class GraphRun {
 public:
  struct Options {
    ShapeGroups groups;
    QuantileBudget quantiles;
  };

  GraphRun(FormulaGraph graph, Options options);

  bool done() const { return round_ > last_round_; }
  GraphPass NextPass(const ShapeTables& tables) const { return PassFor(pending_, tables); }
  void Add(PassTotals totals);
  // For rows that stand in for launches: only sums weighted by shape take them.
  absl::Status AddStandIns(const LaunchValues& rows, const ShapeTables& tables);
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
  struct Series {
    int feeder = -1;  // the one node, of those that share the series, that adds its values
    std::vector<double> fractions;
    std::optional<ExactQuantiles> quantiles;
  };

  GraphPass PassFor(std::vector<int> reducers, const ShapeTables& tables) const;
  void AddReductions(const PassTotals& totals);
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
  std::vector<ColumnPresence> presence_;            // by column
};

}  // namespace purlin
