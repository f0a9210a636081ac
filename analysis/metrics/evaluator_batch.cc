#include "analysis/metrics/evaluator_batch.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/numbers.h"

namespace purlin {
namespace {

// The share of its scale by which a difference must be negative to be worth a mention. Passes
// always differ a little; the value is a judgement.
constexpr double kNotableClamp = 0.01;

// One row for each shape, holding its mean of each column.
class MeanRows : public LaunchValues {
 public:
  MeanRows(const std::map<std::string, std::vector<double>>& means, size_t shapes)
      : shapes_(shapes) {
    std::iota(shapes_.begin(), shapes_.end(), 0);
    for (const auto& column : means) columns_.push_back(&column);
  }

  size_t RowGroups() const override { return (shapes_.size() + kRows - 1) / kRows; }

  std::span<const uint32_t> Shapes(size_t row_group) const override {
    const size_t begin = row_group * kRows;
    return std::span(shapes_).subspan(begin, std::min(kRows, shapes_.size() - begin));
  }

  int Find(const std::string& name) const override {
    const auto found = std::ranges::find(columns_, name, &NamedColumn::first);
    return found == columns_.end() ? -1 : static_cast<int>(found - columns_.begin());
  }

  absl::Status Read(int column, size_t row_group, std::span<double> values) const override {
    std::copy_n(&columns_[column]->second[row_group * kRows], values.size(), values.begin());
    return absl::OkStatus();
  }

 private:
  using NamedColumn = std::pair<const std::string, std::vector<double>>;
  static constexpr size_t kRows = 2048;

  std::vector<uint32_t> shapes_;
  std::vector<const NamedColumn*> columns_;
};

}  // namespace

FormulaBatch::FormulaBatch(const FormulaQuery& query, std::vector<size_t> formulas,
                           ShapeGroups groups, QuantileBudget quantiles)
    : query_(query),
      formulas_(std::move(formulas)),
      groups_(std::move(groups)),
      quantiles_(quantiles) {
  for (const size_t formula : formulas_) {
    std::vector<std::string> columns = RequiredColumns(*query.formulas[formula]);
    const size_t set = std::ranges::find(sets_, columns, &ColumnSet::columns) - sets_.begin();
    if (set == sets_.size()) sets_.push_back({.columns = std::move(columns)});
    set_of_formula_.push_back(set);
  }
  StartFormulas();
}

void FormulaBatch::StartFormulas() {
  FormulaGraph graph;
  compiled_.clear();
  for (size_t i = 0; i < formulas_.size(); ++i) {
    LaunchMask mask;
    if (const size_t set = set_of_formula_[i]; sets_[set].masked) {
      mask.zero = graph.ZeroIfMeasured(sets_[set].columns);
      mask.weight =
          graph.Apply(FormulaOp::kAdd, mask.zero, graph.ShapeValue(static_cast<int>(set)));
    }
    compiled_.push_back(
        CompileFormula(*query_.formulas[formulas_[i]], query_.variables, mask, graph));
  }
  run_.emplace(std::move(graph), GraphRun::Options{groups_, quantiles_});
}

void FormulaBatch::StartSurvey() {
  FormulaGraph graph;
  all_launches_node_ = graph.Reduce(FormulaOp::kSum, graph.One());
  for (size_t i = 0; i < formulas_.size(); ++i) {
    for (const std::string& column : query_.formulas[formulas_[i]]->Columns()) {
      mean_nodes_[column] = graph.Reduce(FormulaOp::kMean, graph.Column(column));
    }
    ColumnSet& set = sets_[set_of_formula_[i]];
    set.survey_node = graph.Reduce(FormulaOp::kSum, graph.ZeroIfMeasured(set.columns));
  }
  const ShapeGroups apart = {.numbers = groups_.numbers, .count = 0, .each_shape_apart = true};
  run_.emplace(std::move(graph), GraphRun::Options{apart});
}

void FormulaBatch::FinishSurvey() {
  shapes_ = run_->groups();
  for (const auto& [column, node] : mean_nodes_) {
    std::vector<double>& means = means_[column];
    for (size_t shape = 0; shape < shapes_; ++shape) means.push_back(run_->value(node, shape));
  }
  launch_weights_.assign(sets_.size(), std::vector<double>(shapes_, kNullDouble));
  mean_weights_ = launch_weights_;
  for (size_t set = 0; set < sets_.size(); ++set) SurveySet(set);
}

void FormulaBatch::SurveySet(size_t index) {
  ColumnSet& set = sets_[index];
  set.coverage.resize(groups_.count);
  for (uint32_t shape = 0; shape < shapes_; ++shape) {
    const Reduction& all = run_->reduction(all_launches_node_, shape);
    const Reduction& complete = run_->reduction(set.survey_node, shape);
    if (all.count() == 0) continue;
    Coverage& coverage = set.coverage[groups_.Of(shape)];
    const auto has_mean = [&](const std::string& name) { return !std::isnan(means_[name][shape]); };
    set.masked |= complete.count() < all.count();
    coverage.launches += complete.count();
    if (complete.count() > 0) {
      launch_weights_[index][shape] = all.weighted_count() / complete.weighted_count();
      coverage.estimated |= complete.count() < all.count();
    } else if (std::ranges::all_of(set.columns, has_mean)) {
      mean_weights_[index][shape] = all.weighted_count();
      coverage.estimated = coverage.from_means = true;
    }
  }
}

absl::Status FormulaBatch::EndPass(std::span<GroupResult> groups) {
  if (done()) return absl::OkStatus();
  if (stage_ == Stage::kEven && run_->uneven()) {
    stage_ = Stage::kSurvey;
    StartSurvey();
    return absl::OkStatus();
  }
  if (stage_ == Stage::kMasked) {
    RETURN_IF_ERROR(run_->AddStandIns(MeanRows(means_, shapes_), mean_weights_));
  }
  run_->EndPass();
  if (stage_ == Stage::kSurvey) {
    FinishSurvey();
    stage_ = Stage::kMasked;
    StartFormulas();
  } else if (run_->done()) {
    Deliver(groups);
    stage_ = Stage::kDone;
    run_.reset();
    means_.clear();
    launch_weights_.clear();
    mean_weights_.clear();
    sets_.clear();
  }
  return absl::OkStatus();
}

void FormulaBatch::Deliver(std::span<GroupResult> groups) {
  for (size_t group = 0; group < groups_.count; ++group) launches_.push_back(run_->launches(group));
  if (stage_ == Stage::kEven) {
    for (ColumnSet& set : sets_) {
      const bool measured = std::ranges::all_of(
          set.columns, [&](const std::string& column) { return run_->measured(column); });
      for (const int64_t launches : launches_) set.coverage.push_back({measured ? launches : 0});
    }
  }
  for (size_t group = 0; group < groups_.count; ++group) {
    for (size_t i = 0; i < formulas_.size(); ++i) DeliverFormula(i, group, groups[group]);
  }
}

void FormulaBatch::DeliverFormula(size_t index, size_t group, GroupResult& result) const {
  const CompiledFormula& formula = compiled_[index];
  const ColumnSet& set = sets_[set_of_formula_[index]];
  const Coverage& coverage = set.coverage[group];
  FormulaValue& out = result.values[formulas_[index]];
  out.measured_launches = coverage.launches;
  out.estimated = coverage.estimated;
  const bool unmeasured = coverage.launches == 0 && !coverage.from_means && !set.columns.empty();
  if (unmeasured || (coverage.from_means && formula.needs_launches)) return;

  if (formula.value >= 0 && std::isfinite(run_->value(formula.value, group))) {
    out.value = run_->value(formula.value, group) + 0.0;  // never -0
  }
  out.clamped = std::ranges::any_of(
      formula.clamp_ratios, [&](int node) { return run_->value(node, group) <= -kNotableClamp; });
  std::string text;
  for (const auto& [node, literal] : formula.pieces) {
    if (node < 0) {
      text += literal;
    } else if (std::isfinite(run_->value(node, group))) {
      AppendDouble(run_->value(node, group), text);
    } else {
      return;
    }
  }
  // The entry exists already, so batches on other threads do not race for the map.
  if (!formula.pieces.empty()) result.texts.find(formulas_[index])->second = std::move(text);
}

}  // namespace purlin
