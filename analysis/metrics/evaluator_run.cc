#include "analysis/metrics/evaluator_run.h"

#include <algorithm>

namespace purlin {

GraphRun::GraphRun(FormulaGraph graph, Options options)
    : graph_(std::move(graph)),
      options_(std::move(options)),
      reductions_(graph_.nodes().size()),
      values_(graph_.nodes().size()),
      launches_(options_.groups.count),
      presence_(graph_.columns().size()) {
  for (const GraphNode& node : graph_.nodes()) last_round_ = std::max(last_round_, node.round);
  StartRound();
}

void GraphRun::StartRound() {
  for (int i = 0; i < static_cast<int>(graph_.nodes().size()); ++i) {
    const GraphNode& node = graph_.nodes()[i];
    if (!IsReducer(node.op) || node.round != round_) continue;
    if (node.op == FormulaOp::kQuantile) {
      Series& series = series_[node.operands[0]];
      series.fractions.push_back(node.number);
      if (series.feeder >= 0) continue;
      series.feeder = i;
    }
    pending_.push_back(i);
  }
  for (auto& [operand, series] : series_) {
    series.quantiles.emplace(series.fractions, options_.quantiles.values);
    if (options_.quantiles.too_many) series.quantiles->ExpectTooMany();
  }
}

GraphPass GraphRun::PassFor(std::vector<int> reducers, const ShapeTables& tables) const {
  GraphPass pass = {graph_.nodes(), graph_.columns(),    options_.groups,
                    tables,         std::move(reducers), values_};
  for (const int index : pass.reducers) {
    const GraphNode& node = pass.nodes[index];
    if (node.op == FormulaOp::kQuantile)
      pass.quantiles.emplace(node.operands[0], *series_.at(node.operands[0]).quantiles);
  }
  return pass;
}

void GraphRun::AddReductions(const PassTotals& totals) {
  if (launches_.size() < totals.launches.size()) launches_.resize(totals.launches.size());
  for (const int node : pending_) {
    const std::vector<Reduction>& more = totals.reductions[node];
    if (more.empty()) continue;
    reductions_[node].resize(groups());
    for (size_t group = 0; group < more.size(); ++group) {
      reductions_[node][group].Merge(graph_.nodes()[node].op, more[group]);
    }
  }
}

void GraphRun::Add(PassTotals totals) {
  AddReductions(totals);
  for (auto& [operand, more] : totals.quantiles) series_[operand].quantiles->Merge(std::move(more));
  for (size_t group = 0; first_pass_ && group < totals.launches.size(); ++group) {
    launches_[group] += totals.launches[group];
  }
  for (size_t column = 0; column < presence_.size(); ++column) {
    ColumnPresence& presence = presence_[column];
    presence.some |= totals.presence[column].some;
    presence.gaps |= totals.presence[column].gaps;
    uneven_ |= presence.some && presence.gaps;
  }
}

absl::Status GraphRun::AddStandIns(const LaunchValues& rows, const ShapeTables& tables) {
  std::vector<int> sums = pending_;
  std::erase_if(sums, [&](int node) { return !graph_.nodes()[node].by_shape; });
  ASSIGN_OR_RETURN(const PassTotals totals, PassFor(std::move(sums), tables).Gather(rows));
  AddReductions(totals);
  return absl::OkStatus();
}

void GraphRun::EndPass() {
  first_pass_ = false;
  std::erase_if(pending_, [&](int index) {
    const GraphNode& node = graph_.nodes()[index];
    return node.op != FormulaOp::kQuantile ||
           !series_[node.operands[0]].quantiles->NeedsAnotherPass();
  });
  if (!pending_.empty()) return;
  ComputeGroupValues();
  series_.clear();
  ++round_;
  StartRound();
}

void GraphRun::ComputeGroupValues() {
  for (size_t i = 0; i < graph_.nodes().size(); ++i) {
    const GraphNode& node = graph_.nodes()[i];
    std::vector<double>& out = values_[i];
    if (node.per_launch || node.round > round_ || !out.empty()) continue;
    out.assign(groups(), node.number);
    if (node.op == FormulaOp::kQuantile) {
      const Series& series = series_[node.operands[0]];
      const size_t which =
          std::ranges::find(series.fractions, node.number) - series.fractions.begin();
      for (size_t g = 0; g < out.size(); ++g) out[g] = series.quantiles->Get(g, which);
    } else if (IsReducer(node.op)) {
      reductions_[i].resize(groups());
      for (size_t g = 0; g < out.size(); ++g) out[g] = reductions_[i][g].Result(node.op);
    } else if (node.op != FormulaOp::kNumber) {
      const auto operand = [&](int which) {
        return node.operands[which] < 0 ? nullptr : values_[node.operands[which]].data();
      };
      ApplyOperator(node.op, operand(0), operand(1), operand(2), out);
    }
  }
}

}  // namespace purlin
