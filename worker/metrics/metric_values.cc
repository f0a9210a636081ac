#include "worker/metrics/metric_values.h"

#include <algorithm>

namespace purlin {

size_t MainColumn(const MetricTable& table) {
  for (const char* head : {"Avg", "Value", "Mean", "Median"}) {
    if (const int column = table.Column(head); column >= 0) return column;
  }
  if (table.metrics.empty()) return 0;
  const std::vector<MetricCell>& cells = table.metrics.front().cells;
  const auto found =
      std::ranges::find_if(cells, [](const MetricCell& cell) { return cell.formula.has_value(); });
  return found == cells.end() ? 0 : found - cells.begin();
}

void MetricValues::Want(const MetricCell& cell) {
  if (cell.formula && positions_.try_emplace(&*cell.formula, query_.formulas.size()).second) {
    query_.formulas.push_back(&*cell.formula);
  }
}

void MetricValues::Want(const Metric& metric) {
  for (const MetricCell& cell : metric.cells) Want(cell);
}

void MetricValues::Want(const MetricCatalogue& catalogue) {
  for (const MetricBlock& block : catalogue.blocks) {
    for (const MetricTable& table : block.tables) {
      for (const Metric& metric : table.metrics) Want(metric);
    }
  }
}

FormulaValue MetricValues::Of(size_t group, const MetricCell& cell) const {
  if (!cell.formula || group >= groups()) return {};
  const auto position = positions_.find(&*cell.formula);
  return position == positions_.end() ? FormulaValue{} : result_[group].values[position->second];
}

Cell MetricValues::CellOf(size_t group, const MetricCell& cell) const {
  if (!cell.formula) return cell.text;
  const auto position = positions_.find(&*cell.formula);
  if (position == positions_.end() || group >= groups()) return {};
  const GroupResult& result = result_[group];
  const auto text = result.texts.find(position->second);
  return text != result.texts.end() ? Cell(text->second)
                                    : Cell(result.values[position->second].value);
}

absl::Status Evaluate(const LaunchSource& source, const GpuFigures& variables,
                      const std::vector<MetricValues*>& all) {
  std::vector<MetricValues*> asking;
  std::vector<FormulaQuery> queries;
  for (MetricValues* values : all) {
    if (values->query_.formulas.empty()) continue;
    asking.push_back(values);
    queries.emplace_back(values->query_).variables = variables;
  }
  if (queries.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::vector<QueryResult> results, EvaluateFormulas(source, queries));
  for (size_t i = 0; i < asking.size(); ++i) asking[i]->result_ = std::move(results[i]);
  return absl::OkStatus();
}

}  // namespace purlin
