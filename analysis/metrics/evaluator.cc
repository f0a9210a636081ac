// The launches come in pieces of a few ranks (launch_source.h), which any worker may take. Within a
// piece, threads share the work by formula. The pieces' totals are added in order, and the data
// alone decides where a piece ends, so no digit depends on threads or workers.
#include "analysis/metrics/evaluator.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "analysis/merge/spread_scan.h"
#include "analysis/metrics/evaluator_batch.h"
#include "analysis/metrics/launch_source.h"
#include "base/parallel.h"
#include "base/status.h"

namespace purlin {
namespace {

// Larger batches share more subexpressions, and smaller ones give more threads work. The value is a
// judgement.
constexpr size_t kBatchFormulas = 128;

using Batches = std::vector<std::vector<size_t>>;

// Keeps formulas with the same counters together, channel by channel, so that few columns are read
// by more than one batch.
Batches SplitIntoBatches(const FormulaQuery& query) {
  std::vector<std::tuple<std::string_view, std::string_view, size_t>> order;
  for (size_t i = 0; i < query.formulas.size(); ++i) {
    std::string_view last;
    for (const FormulaNode& node : query.formulas[i]->nodes) {
      if (node.op == FormulaOp::kColumn) last = std::max<std::string_view>(last, node.name);
    }
    order.emplace_back(last.substr(std::min(last.find('['), last.size())), last, i);
  }
  std::ranges::sort(order);
  Batches batches(1);
  for (size_t i = 0; i < order.size(); ++i) {
    const size_t size = batches.back().size();
    const bool same_counters = i > 0 && std::get<1>(order[i]) == std::get<1>(order[i - 1]);
    if (size >= (same_counters ? 2 : 1) * kBatchFormulas) batches.emplace_back();
    batches.back().push_back(std::get<2>(order[i]));
  }
  return batches;
}

ShapeGroups GroupsOf(const FormulaQuery& query) {
  if (query.grouping == FormulaQuery::Grouping::kJob) return {};
  const std::vector<int32_t>& numbers = query.group_of_shape;
  const int32_t highest = numbers.empty() ? -1 : std::max(std::ranges::max(numbers), -1);
  return {std::make_shared<const std::vector<int32_t>>(numbers),
          static_cast<size_t>(int64_t{highest} + 1)};
}

// How many values each series of quantiles may keep.
size_t QuantileShare(const std::vector<FormulaQuery>& queries, const EvaluatorLimits& limits,
                     bool all_at_once) {
  size_t quantiles = 0;
  for (const FormulaQuery& query : queries) {
    for (const Formula* formula : query.formulas) {
      quantiles += std::ranges::count(formula->nodes, FormulaOp::kQuantile, &FormulaNode::op);
    }
  }
  if (!all_at_once) quantiles = std::min(quantiles, ThreadCount() * kBatchFormulas);
  // Quartiles come three to a series, and a growing vector may be half empty.
  return (all_at_once ? limits.job_quantile_bytes : limits.quantile_bytes) / (2 * sizeof(double)) /
         (quantiles / 3 + 1);
}

// One query, from its batches to its result. The query must outlive it.
class QueryRun {
 public:
  QueryRun(const FormulaQuery& query, ShapeGroups groups, QuantileBudget quantiles)
      : query_(query),
        groups_(std::move(groups)),
        quantiles_(quantiles),
        formulas_(SplitIntoBatches(query)),
        batches_(formulas_.size()) {
    GroupResult blank = {.values = std::vector<FormulaValue>(query.formulas.size())};
    for (size_t i = 0; i < query.formulas.size(); ++i) {
      const std::vector<FormulaNode>& nodes = query.formulas[i]->nodes;
      if (!nodes.empty() && nodes.back().op == FormulaOp::kConcat) blank.texts[i];
    }
    result_.assign(groups_.count, blank);
  }

  // Different batches may be used on different threads.
  size_t batches() const { return batches_.size(); }
  FormulaBatch& Batch(size_t index) {
    std::optional<FormulaBatch>& batch = batches_[index];
    return batch ? *batch : batch.emplace(query_, formulas_[index], groups_, quantiles_);
  }

  absl::Status EndPass(size_t index) {
    FormulaBatch& batch = Batch(index);
    RETURN_IF_ERROR(batch.EndPass(result_));
    for (size_t i = 0; index == 0 && batch.done() && i < result_.size(); ++i) {
      result_[i].launches = batch.launches()[i];
    }
    return absl::OkStatus();
  }

  // With all its launches at hand, a batch runs to its end and frees its state for the next.
  absl::Status RunToEnd(size_t index, const LaunchValues& launches) {
    for (FormulaBatch& batch = Batch(index); !batch.done();) {
      ASSIGN_OR_RETURN(PassTotals totals, batch.NextPass().Gather(launches));
      batch.Add(std::move(totals));
      RETURN_IF_ERROR(EndPass(index));
    }
    batches_[index].reset();
    return absl::OkStatus();
  }

  QueryResult Finish() && {
    for (GroupResult& group : result_) {
      std::erase_if(group.texts, [](const auto& entry) { return entry.second.empty(); });
    }
    return std::move(result_);
  }

 private:
  const FormulaQuery& query_;
  const ShapeGroups groups_;
  const QuantileBudget quantiles_;
  const Batches formulas_;
  std::vector<std::optional<FormulaBatch>> batches_;
  QueryResult result_;
};

// A query of Grouping::kRanks, as a value.
struct RankQuery {
  // All ranks of a piece are evaluated at once, each as a group with shapes of its own. Compiling
  // the formulas for each small rank would take far longer than evaluating them.
  absl::StatusOr<QueryResult> Answer(const PackedLaunches& launches, size_t ranks) const {
    FormulaQuery query = {.variables = variables};
    query.formulas.reserve(formulas.size());
    for (const Formula& formula : formulas) query.formulas.push_back(&formula);
    const auto rank_of_shape =
        std::make_shared<const std::vector<int32_t>>(launches.rank_of_shape());
    QueryRun run(query, {rank_of_shape, ranks}, {quantile_values});
    RETURN_IF_ERROR(
        ParallelFor(run.batches(), [&](size_t i) { return run.RunToEnd(i, launches); }));
    return std::move(run).Finish();
  }

  std::vector<Formula> formulas;
  std::map<std::string, double> variables;
  size_t quantile_values = 0;
};

struct FormulaScan {
  static constexpr std::string_view kName = "metrics";
  // A part may take tens of megabytes, and the batches of one piece keep many threads busy.
  static constexpr size_t kMaxAtOnce = 4;
  struct Part {
    std::vector<PassTotals> totals;  // one for each of `passes`
    std::vector<QueryResult> ranks;  // one for each of `rank_queries`
  };

  absl::StatusOr<Part> Reduce(const ScanPiece& piece, JoinedRanks ranks) const {
    Part part = {std::vector<PassTotals>(passes.size())};
    const PackedLaunches launches(*piece.job, ranks, numbering, PackedLaunches::kSharedShapes);
    RETURN_IF_ERROR(ParallelFor(passes.size(), [&](size_t i) -> absl::Status {
      ASSIGN_OR_RETURN(part.totals[i], passes[i].Gather(launches));
      return absl::OkStatus();
    }));
    if (rank_queries.empty()) return part;
    const PackedLaunches apart(*piece.job, ranks, numbering, PackedLaunches::kShapesOfEachRank);
    for (const RankQuery& query : rank_queries) {
      ASSIGN_OR_RETURN(part.ranks.emplace_back(), query.Answer(apart, ranks.size()));
    }
    return part;
  }

  LaunchNumbering numbering;
  std::vector<GraphPass> passes;
  std::vector<RankQuery> rank_queries;
};

class Evaluation {
 public:
  Evaluation(const LaunchSource& source, const std::vector<FormulaQuery>& queries,
             const EvaluatorLimits& limits)
      : source_(source), runs_(queries.size()), scan_{source.numbering} {
    const size_t at_hand = QuantileShare(queries, limits, /*all_at_once=*/false);
    const size_t in_passes = QuantileShare(queries, limits, /*all_at_once=*/true);
    const QuantileBudget budget =
        source.pieces.all.size() == 1
            ? QuantileBudget{at_hand}
            : QuantileBudget{in_passes, std::cmp_greater(source.launches, in_passes)};
    for (size_t index = 0; index < queries.size(); ++index) {
      const FormulaQuery& query = queries[index];
      if (query.grouping == FormulaQuery::Grouping::kRanks) {
        RankQuery& copy = scan_.rank_queries.emplace_back(RankQuery{{}, query.variables, at_hand});
        for (const Formula* formula : query.formulas) copy.formulas.push_back(*formula);
        by_rank_.push_back(&query);
        continue;
      }
      QueryRun& run = runs_[index].emplace(query, GroupsOf(query), budget);
      for (size_t batch = 0; batch < run.batches(); ++batch) open_.push_back({&run, batch});
    }
  }

  absl::StatusOr<std::vector<QueryResult>> Run() && {
    if (source_.pieces.all.size() == 1) RETURN_IF_ERROR(RunOnOnePiece());
    while (!open_.empty() || !scan_.rank_queries.empty()) RETURN_IF_ERROR(Pass());
    std::vector<QueryResult> results;
    results.reserve(runs_.size());
    for (std::optional<QueryRun>& run : runs_) {
      results.push_back(run ? std::move(*run).Finish() : QueryResult());
    }
    return results;
  }

 private:
  struct OpenBatch {
    FormulaBatch& Get() const { return run->Batch(index); }

    QueryRun* run;
    size_t index;
  };

  // Its ranks are joined once, whatever the passes.
  absl::Status RunOnOnePiece() {
    const ScanPiece& piece = source_.pieces.all.front();
    ASSIGN_OR_RETURN(const std::vector<Rank> ranks, JoinPiece(piece));
    const PackedLaunches launches(*piece.job, ranks, source_.numbering,
                                  PackedLaunches::kSharedShapes);
    RETURN_IF_ERROR(ParallelFor(
        open_.size(), [&](size_t i) { return open_[i].run->RunToEnd(open_[i].index, launches); }));
    open_.clear();
    if (scan_.rank_queries.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const FormulaScan::Part part, scan_.Reduce(piece, ranks));
    HandOver(part.ranks, 0);
    scan_.rank_queries.clear();
    return absl::OkStatus();
  }

  absl::Status Pass() {
    scan_.passes.assign(open_.size(), {});
    RETURN_IF_ERROR(ParallelFor(open_.size(), [&](size_t i) {
      scan_.passes[i] = open_[i].Get().NextPass();
      return absl::OkStatus();
    }));
    size_t rank = 0;
    const auto merge = [&](const ScanPiece& piece, FormulaScan::Part part) {
      for (size_t i = 0; i < open_.size(); ++i) open_[i].Get().Add(std::move(part.totals[i]));
      HandOver(part.ranks, rank);
      rank += piece.ranks.size();
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(SpreadScan(source_.pieces, nullptr, scan_, merge));
    scan_.rank_queries.clear();
    RETURN_IF_ERROR(
        ParallelFor(open_.size(), [&](size_t i) { return open_[i].run->EndPass(open_[i].index); }));
    std::erase_if(open_, [](const OpenBatch& batch) { return batch.Get().done(); });
    return absl::OkStatus();
  }

  void HandOver(const std::vector<QueryResult>& results, size_t first_rank) const {
    for (size_t query = 0; query < results.size(); ++query) {
      for (size_t i = 0; i < results[query].size(); ++i) {
        by_rank_[query]->take_rank(first_rank + i, results[query][i]);
      }
    }
  }

  const LaunchSource& source_;
  std::vector<std::optional<QueryRun>> runs_;  // by query; null for those of `by_rank_`
  std::vector<const FormulaQuery*> by_rank_;
  std::vector<OpenBatch> open_;  // those that need another pass
  FormulaScan scan_;
};

}  // namespace

absl::StatusOr<std::vector<QueryResult>> EvaluateFormulas(const LaunchSource& source,
                                                          const std::vector<FormulaQuery>& queries,
                                                          const EvaluatorLimits& limits) {
  for (const FormulaQuery& query : queries) {
    for (const Formula* formula : query.formulas) {
      if (formula->IsPerLaunch()) {
        return InvalidArgument("%s has a value for each launch, not one in all",
                               formula->ToString());
      }
    }
  }
  return Evaluation(source, queries, limits).Run();
}

}  // namespace purlin
