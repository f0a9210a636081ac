#include "analysis/metrics/metric_values.h"

#include <algorithm>
#include <cmath>

namespace purlin {

void MetricValues::Want(const MetricCell& cell) {
  if (cell.formula && positions_.try_emplace(&*cell.formula, query_.formulas.size()).second) {
    query_.formulas.push_back(&*cell.formula);
  }
}

void MetricValues::Want(const Metric& metric) {
  for (const MetricCell& cell : metric.cells) Want(cell);
}

void MetricValues::Want(const MetricBlock& block) {
  for (const MetricTable& table : block.tables) {
    for (const Metric& metric : table.metrics) Want(metric);
  }
}

FormulaValue MetricValues::Of(size_t group, const MetricCell& cell) const {
  if (!cell.formula || group >= groups()) return {};
  const auto position = positions_.find(&*cell.formula);
  return position == positions_.end() ? FormulaValue{} : result_[group].values[position->second];
}

std::optional<std::string> MetricValues::TextOf(size_t group, const MetricCell& cell) const {
  if (!cell.formula) return cell.text;
  const auto position = positions_.find(&*cell.formula);
  if (position == positions_.end() || group >= groups()) return std::nullopt;
  const auto text = result_[group].texts.find(position->second);
  return text == result_[group].texts.end() ? std::nullopt : std::optional(text->second);
}

RankExtremes MetricValues::ExtremesOf(const MetricCell& cell) const {
  if (!cell.formula || extremes_.empty()) return {};
  const auto position = positions_.find(&*cell.formula);
  return position == positions_.end() ? RankExtremes{} : extremes_[position->second];
}

void MetricValues::TakeRank(size_t rank, const GroupResult& result) {
  if (keeps_each_rank_) result_.push_back(result);
  extremes_.resize(result.values.size());
  for (size_t i = 0; i < extremes_.size() && result.launches > 0; ++i) {
    RankExtremes& extremes = extremes_[i];
    const double value = result.values[i].value;
    if (std::isnan(value)) continue;
    if (std::isnan(extremes.low) || value < extremes.low) {
      extremes.low = value;
      extremes.lowest = rank;
    }
    if (std::isnan(extremes.high) || value > extremes.high) {
      extremes.high = value;
      extremes.highest = rank;
    }
  }
}

absl::Status Evaluate(const LaunchSource& source, const GpuFigures& variables,
                      const std::vector<MetricValues*>& all) {
  std::vector<MetricValues*> asking;
  std::vector<FormulaQuery> queries;
  for (MetricValues* values : all) {
    if (values->query_.formulas.empty()) continue;
    asking.push_back(values);
    FormulaQuery& query = queries.emplace_back(values->query_);
    query.variables.insert(variables.begin(), variables.end());
    if (query.grouping == FormulaQuery::Grouping::kRanks) {
      query.take_rank = std::bind_front(&MetricValues::TakeRank, values);
    }
  }
  if (queries.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::vector<QueryResult> results, EvaluateFormulas(source, queries));
  for (size_t i = 0; i < asking.size(); ++i) {
    if (!queries[i].take_rank) asking[i]->result_ = std::move(results[i]);
  }
  return absl::OkStatus();
}

}  // namespace purlin
