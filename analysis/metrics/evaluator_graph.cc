#include "analysis/metrics/evaluator_graph.h"

#include <algorithm>
#include <bit>
#include <set>

#include "analysis/metrics/evaluator_kernels.h"
#include "base/numbers.h"

namespace purlin {
namespace {

// No GPU has a clock, a count of units or a ceiling of 0: the profiler writes that for "unknown".
double ValueOf(const std::string& name, const std::map<std::string, double>& variables) {
  const auto found = variables.find(name);
  if (found != variables.end() && found->second > 0) return found->second;
  return name == "num_xcd" ? 1 : kNullDouble;
}

int MaskedReduce(FormulaOp reducer, int operand, double fraction, LaunchMask mask,
                 FormulaGraph& graph) {
  using enum FormulaOp;
  if (mask.zero < 0 || !graph.nodes()[operand].per_launch) {
    return graph.Reduce(reducer, operand, fraction);
  }
  if (reducer != kSum && reducer != kMean) {
    return graph.Reduce(reducer, graph.Apply(kAdd, operand, mask.zero), fraction);
  }
  const int sum = graph.Reduce(kSum, graph.Apply(kMultiply, operand, mask.weight));
  if (reducer == kSum) return sum;
  const int is_number = graph.Apply(kEqual, operand, operand);
  return graph.Apply(kDivide, sum,
                     graph.Reduce(kSum, graph.Apply(kMultiply, is_number, mask.weight)));
}

}  // namespace

int FormulaGraph::Intern(GraphNode node) {
  const auto [entry, added] = known_.try_emplace(
      {node.op, node.operands, std::bit_cast<uint64_t>(node.number), node.source},
      static_cast<int>(nodes_.size()));
  if (added) nodes_.push_back(node);
  return entry->second;
}

int FormulaGraph::Number(double number) { return Intern({.number = number}); }

int FormulaGraph::Column(const std::string& name) {
  const auto [entry, added] = column_nodes_.try_emplace(name, -1);
  if (added) {
    entry->second = Intern({.op = FormulaOp::kColumn,
                            .source = static_cast<int>(columns_.size()),
                            .per_launch = true});
    columns_.push_back(name);
  }
  return entry->second;
}

int FormulaGraph::One() { return Intern({.op = FormulaOp::kOne, .number = 1, .per_launch = true}); }

int FormulaGraph::ShapeValue(int table) {
  return Intern(
      {.op = FormulaOp::kVariable, .source = table, .per_launch = true, .by_shape = true});
}

int FormulaGraph::Apply(FormulaOp op, int a, int b, int c) {
  // The default normalisation divides most counts by one.
  if (op == FormulaOp::kDivide && nodes_[a].per_launch && nodes_[b].op == FormulaOp::kOne) return a;
  GraphNode node = {.op = op, .operands = {a, b, c}};
  std::array<double, 3> numbers = {};
  bool constant = true;
  for (size_t i = 0; i < numbers.size() && node.operands[i] >= 0; ++i) {
    const GraphNode& operand = nodes_[node.operands[i]];
    numbers[i] = operand.number;
    constant &= operand.op == FormulaOp::kNumber;
    node.per_launch |= operand.per_launch;
    node.by_shape |= operand.by_shape && operand.per_launch;
    node.round = std::max(node.round, operand.round);
  }
  if (!constant) return Intern(node);
  double result = 0;
  ApplyOperator(op, &numbers[0], &numbers[1], &numbers[2], {&result, 1});
  return Number(result);
}

int FormulaGraph::Reduce(FormulaOp reducer, int operand, double fraction) {
  const GraphNode input = nodes_[operand];
  if (!input.per_launch) {
    return reducer == FormulaOp::kStdDev ? Apply(FormulaOp::kSubtract, operand, operand) : operand;
  }
  return Intern({.op = reducer,
                 .operands = {operand, -1, -1},
                 .number = fraction,
                 .by_shape = input.by_shape,
                 .round = input.round + 1});
}

int FormulaGraph::ZeroIfMeasured(const std::vector<std::string>& columns) {
  int sum = columns.empty() ? One() : Column(columns[0]);
  for (size_t i = 1; i < columns.size(); ++i) sum = Apply(FormulaOp::kAdd, sum, Column(columns[i]));
  return Apply(FormulaOp::kSubtract, sum, sum);
}

CompiledFormula CompileFormula(const Formula& formula,
                               const std::map<std::string, double>& variables, LaunchMask mask,
                               FormulaGraph& graph) {
  using enum FormulaOp;
  CompiledFormula compiled;
  std::vector<int> placed;
  std::map<int, CompiledFormula::Piece> pieces;  // by position in the formula
  for (const FormulaNode& node : formula.nodes) {
    const auto operand = [&](int i) {
      return node.operands[i] < 0 ? -1 : placed[node.operands[i]];
    };
    int result = -1;
    if (node.op == kNumber || node.op == kVariable) {
      result = graph.Number(node.op == kNumber ? node.number : ValueOf(node.name, variables));
    } else if (node.op == kColumn || node.op == kOne) {
      result = node.op == kOne ? graph.One() : graph.Column(node.name);
    } else if (node.op == kConcat) {
      for (int i = 0; i < 2; ++i) {
        const FormulaNode& part = formula.nodes[node.operands[i]];
        if (part.op != kConcat) pieces[node.operands[i]] = {operand(i), part.name};
      }
    } else if (IsReducer(node.op)) {
      result = MaskedReduce(node.op, operand(0), node.number, mask, graph);
      compiled.needs_launches |= node.op != kSum && node.op != kMean;
    } else if (node.op != kText) {
      result = graph.Apply(node.op, operand(0), operand(1), operand(2));
    }
    if (node.op == kClamp) {
      compiled.clamp_ratios.push_back(
          graph.Reduce(kMin, graph.Apply(kDivide, operand(0), operand(1))));
    }
    placed.push_back(result);
  }
  compiled.value = placed.empty() ? graph.Number(kNullDouble) : placed.back();
  for (auto& [position, piece] : pieces) compiled.pieces.push_back(std::move(piece));
  return compiled;
}

std::vector<std::string> RequiredColumns(const Formula& formula) {
  std::set<std::string> columns;
  std::vector<bool> optional(formula.nodes.size());
  for (size_t i = formula.nodes.size(); i-- > 0;) {
    const FormulaNode& node = formula.nodes[i];
    if (node.op == FormulaOp::kColumn && !optional[i]) columns.insert(node.name);
    for (const int operand : node.operands) {
      if (operand >= 0) optional[operand] = optional[i];
    }
    if (node.op == FormulaOp::kAddMeasured) optional[node.operands[1]] = true;
  }
  return {columns.begin(), columns.end()};
}

}  // namespace purlin
