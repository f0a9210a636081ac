// Takes a few of a query's formulas from the first pass to their values.
//
// The first attempt assumes that each counter is on all launches or on none. Where that fails, one
// pass surveys each shape's coverage and means, and the formulas are run again with masks.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/metrics/evaluator.h"
#include "analysis/metrics/evaluator_graph.h"
#include "analysis/metrics/evaluator_run.h"
#include "base/status.h"

namespace purlin {

class FormulaBatch {
 public:
  // `formulas` are indices into the query, which must outlive the batch.
  FormulaBatch(const FormulaQuery& query, std::vector<size_t> formulas, ShapeGroups groups,
               QuantileBudget quantiles);
  FormulaBatch(const FormulaBatch&) = delete;

  bool done() const { return stage_ == Stage::kDone; }
  // As in GraphRun.
  GraphPass NextPass() const { return run_->NextPass(launch_weights_); }
  void Add(PassTotals totals) { run_->Add(std::move(totals)); }
  // After the last pass, fills in this batch's formulas in each of `groups`.
  absl::Status EndPass(std::span<GroupResult> groups);

  // Once done: by group.
  const std::vector<int64_t>& launches() const { return launches_; }

 private:
  enum class Stage : uint8_t { kEven, kSurvey, kMasked, kDone };
  struct Coverage {
    int64_t launches = 0;
    bool estimated = false;
    bool from_means = false;
  };
  // The columns that some formulas need together.
  struct ColumnSet {
    std::vector<std::string> columns;
    int survey_node = -1;
    bool masked = false;
    std::vector<Coverage> coverage;  // by group
  };

  void StartFormulas();
  void StartSurvey();
  void FinishSurvey();
  void SurveySet(size_t index);
  void Deliver(std::span<GroupResult> groups);
  void DeliverFormula(size_t index, size_t group, GroupResult& result) const;

  const FormulaQuery& query_;
  const std::vector<size_t> formulas_;
  const ShapeGroups groups_;
  const QuantileBudget quantiles_;
  std::vector<ColumnSet> sets_;
  std::vector<size_t> set_of_formula_;

  Stage stage_ = Stage::kEven;
  std::optional<GraphRun> run_;
  std::vector<CompiledFormula> compiled_;
  std::vector<int64_t> launches_;

  int all_launches_node_ = -1;
  std::map<std::string, int> mean_nodes_;
  std::map<std::string, std::vector<double>> means_;  // by column and shape
  ShapeTables launch_weights_;                        // by set and shape
  ShapeTables mean_weights_;
  size_t shapes_ = 0;
};

}  // namespace purlin
