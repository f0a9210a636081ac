// One pass of one graph over the launches. It is a plain value, so that any thread or worker can
// take it over some of them. GraphRun (evaluator_run.h) makes it, and adds up what it gives.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "analysis/metrics/evaluator.h"
#include "analysis/metrics/evaluator_graph.h"
#include "analysis/metrics/evaluator_kernels.h"
#include "base/exact_quantiles.h"
#include "base/status.h"

namespace purlin {

// The values of FormulaGraph::ShapeValue, by table and shape.
using ShapeTables = std::vector<std::vector<double>>;

struct ShapeGroups {
  // A launch's group from its shape, or -1 to leave it out.
  int64_t Of(uint32_t shape) const {
    if (numbers != nullptr && (shape >= numbers->size() || (*numbers)[shape] < 0)) return -1;
    if (each_shape_apart) return shape;
    return numbers == nullptr ? 0 : (*numbers)[shape];
  }

  std::shared_ptr<const std::vector<int32_t>> numbers;  // by shape; null puts all in group 0
  size_t count = 1;                                     // at least this many
  bool each_shape_apart = false;
};

// Whether a column was seen measured, and whether it was seen not measured.
struct ColumnPresence {
  bool some = false;
  bool gaps = false;
};

struct PassTotals {
  std::vector<std::vector<Reduction>> reductions;  // by node and group
  std::map<int, ExactQuantiles> quantiles;         // by the node that they are of
  std::vector<int64_t> launches;                   // by group
  std::vector<ColumnPresence> presence;            // by column
};

struct GraphPass {
  absl::StatusOr<PassTotals> Gather(const LaunchValues& launches) const;

  std::vector<GraphNode> nodes;
  std::vector<std::string> columns;
  ShapeGroups groups;
  ShapeTables tables;
  std::vector<int> reducers;                // the nodes that this pass feeds
  std::vector<std::vector<double>> values;  // of earlier rounds, by node and group
  std::map<int, ExactQuantiles> quantiles;  // as they are at the start
};

}  // namespace purlin
