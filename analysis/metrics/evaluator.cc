// Threads share the work by formula, not by launch: each batch of formulas sees the launches in
// order on one thread, so no partial sums are merged and no digit depends on the threads.
#include "analysis/metrics/evaluator.h"

#include <algorithm>
#include <deque>
#include <string_view>
#include <tuple>

#include "analysis/metrics/evaluator_batch.h"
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

size_t CountGroups(const FormulaQuery& query) {
  if (query.grouping == FormulaQuery::Grouping::kJob) return 1;
  if (query.grouping == FormulaQuery::Grouping::kRanks) return 0;
  return query.group_of_shape.empty() ? 0
                                      : std::max(std::ranges::max(query.group_of_shape), -1) + 1;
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

struct Task {
  Task(const FormulaQuery& query, const std::vector<size_t>& formulas,
       std::span<GroupResult> results, size_t quantile_values, bool first_of_query)
      : batch(query, formulas, results.size(), quantile_values),
        groups(results),
        reports_launches(first_of_query) {}

  FormulaBatch batch;
  std::span<GroupResult> groups;
  bool reports_launches;

  absl::Status EndPass() {
    RETURN_IF_ERROR(batch.EndPass(groups));
    for (size_t i = 0; reports_launches && batch.done() && i < groups.size(); ++i) {
      groups[i].launches = batch.launches()[i];
    }
    return absl::OkStatus();
  }
};

class Evaluation {
 public:
  Evaluation(const LaunchSource& source, const std::vector<FormulaQuery>& queries,
             const EvaluatorLimits& limits)
      : source_(source),
        queries_(queries),
        limits_(limits),
        share_in_one_rank_(QuantileShare(queries, limits, /*all_at_once=*/false)) {
    for (const FormulaQuery& query : queries) {
      GroupResult blank = {.values = std::vector<FormulaValue>(query.formulas.size())};
      for (size_t i = 0; i < query.formulas.size(); ++i) {
        const std::vector<FormulaNode>& nodes = query.formulas[i]->nodes;
        if (!nodes.empty() && nodes.back().op == FormulaOp::kConcat) blank.texts[i];
      }
      results_.emplace_back(CountGroups(query), blank);
      blanks_.push_back(std::move(blank));
      batches_.push_back(SplitIntoBatches(query));
    }
  }

  absl::StatusOr<std::vector<QueryResult>> Run() && {
    std::deque<Task> tasks;
    const size_t share = QuantileShare(queries_, limits_, /*all_at_once=*/true);
    for (size_t query = 0; query < queries_.size(); ++query) {
      if (NeedsOneRank(query)) continue;
      for (size_t i = 0; i < batches_[query].size(); ++i) {
        const std::span<GroupResult> groups = results_[query];
        tasks.emplace_back(queries_[query], batches_[query][i], groups, share, i == 0);
      }
    }
    bool first_pass = true;
    do {
      RETURN_IF_ERROR(Pass(tasks, std::exchange(first_pass, false)));
    } while (!std::ranges::all_of(tasks, [](const Task& task) { return task.batch.done(); }));
    for (QueryResult& groups : results_) {
      for (GroupResult& group : groups) {
        std::erase_if(group.texts, [](const auto& entry) { return entry.second.empty(); });
      }
    }
    return std::move(results_);
  }

 private:
  bool NeedsOneRank(size_t query) const {
    return source_.ranks == 1 || queries_[query].grouping == FormulaQuery::Grouping::kRanks;
  }

  absl::Status Pass(std::deque<Task>& tasks, bool first) {
    bool by_rank = false;
    for (size_t query = 0; query < queries_.size(); ++query)
      by_rank |= first && NeedsOneRank(query);
    const auto wants = [](const Task& task) { return task.batch.wants_launches(); };
    for (size_t rank = 0; rank < source_.ranks; ++rank) {
      if (!by_rank && std::ranges::none_of(tasks, wants)) break;
      ASSIGN_OR_RETURN(const std::shared_ptr<const LaunchValues> launches, source_.open(rank));
      RETURN_IF_ERROR(
          ParallelFor(tasks.size(), [&](size_t i) { return tasks[i].batch.Scan(*launches); }));
      if (by_rank) RETURN_IF_ERROR(AnswerFromRank(*launches, rank));
    }
    return ParallelFor(tasks.size(), [&](size_t i) { return tasks[i].EndPass(); });
  }

  // With all its launches at hand, a batch runs to its end and frees its state for the next.
  absl::Status AnswerFromRank(const LaunchValues& launches, size_t rank) {
    std::vector<std::pair<size_t, size_t>> work;
    for (size_t query = 0; query < queries_.size(); ++query) {
      for (size_t i = 0; NeedsOneRank(query) && i < batches_[query].size(); ++i) {
        work.emplace_back(query, i);
      }
    }
    std::vector<GroupResult> handed_over(queries_.size());
    for (size_t query = 0; query < queries_.size(); ++query) {
      if (queries_[query].take_rank) handed_over[query] = blanks_[query];
    }
    RETURN_IF_ERROR(ParallelFor(work.size(), [&](size_t item) -> absl::Status {
      const size_t query = work[item].first;
      const size_t batch = work[item].second;
      std::span<GroupResult> groups = results_[query];
      if (queries_[query].take_rank) groups = {&handed_over[query], 1};
      Task task(queries_[query], batches_[query][batch], groups, share_in_one_rank_, batch == 0);
      while (!task.batch.done()) {
        RETURN_IF_ERROR(task.batch.Scan(launches));
        RETURN_IF_ERROR(task.EndPass());
      }
      return absl::OkStatus();
    }));
    for (size_t query = 0; query < queries_.size(); ++query) {
      if (queries_[query].take_rank) queries_[query].take_rank(rank, handed_over[query]);
    }
    return absl::OkStatus();
  }

  const LaunchSource& source_;
  const std::vector<FormulaQuery>& queries_;
  const EvaluatorLimits& limits_;
  size_t share_in_one_rank_;
  // By query.
  std::vector<Batches> batches_;
  std::vector<GroupResult> blanks_;
  std::vector<QueryResult> results_;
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
