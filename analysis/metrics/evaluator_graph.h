// Formulas as one graph, in which equal subexpressions are one node and constants are folded.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "gpu/metrics/formula.h"

namespace purlin {

struct GraphNode {
  FormulaOp op = FormulaOp::kNumber;
  std::array<int, 3> operands = {-1, -1, -1};  // earlier nodes
  double number = 0;
  // For kColumn, its index in `columns()`. For kVariable, which here is a value that depends on the
  // launch's shape, its index in the tables that the scan is given.
  int source = -1;
  bool per_launch = false;  // otherwise one value for each group
  bool by_shape = false;    // whether a kVariable is among what it is computed from, or reduces
  int round = 0;            // how many reducers deep it lies
};

class FormulaGraph {
 public:
  // Each returns a node's index.
  int Number(double number);
  int Column(const std::string& name);
  int One();
  int ShapeValue(int table);
  int Apply(FormulaOp op, int a, int b = -1, int c = -1);
  int Reduce(FormulaOp reducer, int operand, double fraction = 0);

  // 0 for a launch that has all of `columns`, and NaN for any other.
  int ZeroIfMeasured(const std::vector<std::string>& columns);

  const std::vector<GraphNode>& nodes() const { return nodes_; }
  const std::vector<std::string>& columns() const { return columns_; }
  int ColumnIndex(const std::string& name) const { return nodes_[column_nodes_.at(name)].source; }

 private:
  int Intern(GraphNode node);

  std::vector<GraphNode> nodes_;
  std::vector<std::string> columns_;
  std::map<std::string, int> column_nodes_;
  std::map<std::tuple<FormulaOp, std::array<int, 3>, uint64_t, int>, int> known_;
};

// Confines a formula's reducers to the launches that have all its counters.
struct LaunchMask {
  int zero = -1;    // from ZeroIfMeasured; -1 for no mask
  int weight = -1;  // how many launches each of them stands for, and NaN for the others
};

struct CompiledFormula {
  // A part of a CONCAT: a node's value, or if -1 the text.
  struct Piece {
    int node;
    std::string text;
  };

  int value = -1;  // -1 for a CONCAT
  std::vector<Piece> pieces;
  std::vector<int> clamp_ratios;  // for each NOISE_CLAMP, the lowest difference over its scale
  bool needs_launches = false;    // whether it has a reducer that means cannot stand in for
};

CompiledFormula CompileFormula(const Formula& formula,
                               const std::map<std::string, double>& variables, LaunchMask mask,
                               FormulaGraph& graph);

// The columns without which a formula has no value, sorted.
std::vector<std::string> RequiredColumns(const Formula& formula);

}  // namespace purlin
