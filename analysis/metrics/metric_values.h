// One query to the evaluator, asked and answered in terms of a catalogue's cells.
//
//   MetricValues values;
//   values.Want(metric);
//   RETURN_IF_ERROR(Evaluate(source, variables, {&values}));
//   values.Of(0, metric.cells[0]).value;
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <vector>

#include "analysis/metrics/evaluator.h"
#include "base/numbers.h"
#include "gpu/chips.h"
#include "gpu/metrics/catalogue.h"

namespace purlin {

// The ranks with the lowest and the highest value, by index; the first of equals.
struct RankExtremes {
  double low = kNullDouble;
  double high = kNullDouble;
  size_t lowest = 0;
  size_t highest = 0;
};

// The cells that it is given must outlive it.
class MetricValues {
 public:
  explicit MetricValues(FormulaQuery::Grouping grouping = FormulaQuery::Grouping::kJob,
                        std::vector<int32_t> group_of_shape = {})
      : query_{.grouping = grouping, .group_of_shape = std::move(group_of_shape)} {}

  void Want(const MetricCell& cell);
  void Want(const Metric& metric);
  void Want(const MetricBlock& block);
  // For these values alone, the figures take the place of those that Evaluate is given.
  void OverrideVariables(GpuFigures figures) { query_.variables = std::move(figures); }

  size_t groups() const { return result_.size(); }
  int64_t launches(size_t group) const { return group < groups() ? result_[group].launches : 0; }

  // Null for a cell that was not wanted, or has no formula.
  FormulaValue Of(size_t group, const MetricCell& cell) const;
  // The text of a CONCAT, or of a cell without a formula. Other cells have none.
  std::optional<std::string> TextOf(size_t group, const MetricCell& cell) const;

  // When grouped by rank, only these are kept unless KeepEachRank is called: every value of every
  // rank would make memory grow with the job.
  RankExtremes ExtremesOf(const MetricCell& cell) const;
  void KeepEachRank() { keeps_each_rank_ = true; }

 private:
  void TakeRank(size_t rank, const GroupResult& result);

  friend absl::Status Evaluate(const LaunchSource& source, const GpuFigures& variables,
                               const std::vector<MetricValues*>& all);

  FormulaQuery query_;
  absl::flat_hash_map<const Formula*, size_t> positions_;
  QueryResult result_;
  std::vector<RankExtremes> extremes_;  // by formula
  bool keeps_each_rank_ = false;
};

// Answers them all in the same passes over the launches.
absl::Status Evaluate(const LaunchSource& source, const GpuFigures& variables,
                      const std::vector<MetricValues*>& all);

}  // namespace purlin
