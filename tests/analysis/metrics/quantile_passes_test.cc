// Quantiles past their memory budget take further passes, and must not change by a digit.
#include <atomic>
#include <random>

#include "analysis/kernels/top_kernels.h"
#include "analysis/metrics/launch_source.h"
#include "base/strings.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

Workload RandomJob(int ranks) {
  std::mt19937 random(11);
  std::vector<RankShards> shards;
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<TestLaunch> launches;
    for (int64_t i = 1; i <= 3000; ++i) {
      launches.push_back({StrCat("k", i % 3),
                          i * 1'000'000,
                          static_cast<int64_t>(random() % 900'000),
                          {{"X", static_cast<double>(random() % 5000) / 7}}});
    }
    shards.push_back(RankOf(rank, {PassShard(launches)}));
  }
  return WorkloadOf(shards);
}

TEST(QuantilePasses, KeepTheMediansOfKernels) {
  const Workload job = RandomJob(3);
  const auto medians = [&](const TopKernelsOptions& options) {
    Diagnostics diagnostics;
    const absl::StatusOr<TopKernels> top = FindTopKernels(job, options, diagnostics);
    std::vector<double> values;
    for (const KernelTimes& kernel : top->kernels) values.push_back(kernel.median);
    return values;
  };
  EXPECT_EQ(medians({.median_budget = 16}), medians({}));
}

TEST(QuantilePasses, KeepTheValuesOfFormulas) {
  const std::vector<Formula> formulas = {*ParseFormula("MEDIAN(X)"),
                                         *ParseFormula("QUANTILE(X, 0.25)"),
                                         *ParseFormula("MEDIAN(X - MEDIAN(X) / 3)")};
  FormulaQuery query;
  for (const Formula& formula : formulas) query.formulas.push_back(&formula);
  for (const int ranks : {1, 5}) {
    Workload workload = RandomJob(ranks);
    JobShards& job = workload.jobs[0];
    std::atomic<int> opened = 0;
    job.ranks[0].shards[0].open = [&opened, open = job.ranks[0].shards[0].open] {
      ++opened;
      return open();
    };
    std::vector<PlacedRank> placed;
    placed.reserve(job.ranks.size());
    for (const RankShards& rank : job.ranks) placed.push_back({&job, &rank, 3000});
    LaunchSource source = {.pieces = {PiecesOfRanks(placed)}};
    ASSERT_OK_AND_ASSIGN(const Rank first, Rank::Join(job.ranks[0]));
    for (const Shape& shape : first.shapes)
      source.numbering.shapes[first.kernels[shape.kernel]][SizesOf(shape)] = 0;
    const auto evaluate = [&](const EvaluatorLimits& limits) {
      opened = 0;
      const auto results = EvaluateFormulas(source, {query}, limits);
      std::vector<double> values;
      for (const FormulaValue& value : (*results)[0][0].values) values.push_back(value.value);
      return values;
    };
    const std::vector<double> roomy = evaluate({});
    const int opened_when_roomy = opened;
    EXPECT_EQ(evaluate({.quantile_bytes = 1024, .job_quantile_bytes = 1024}), roomy);
    EXPECT_TRUE(ranks == 1 || opened > opened_when_roomy);
    source.launches = 3000 * int64_t{ranks};
    EXPECT_EQ(evaluate({.quantile_bytes = 1024, .job_quantile_bytes = 1024}), roomy);
  }
}

}  // namespace
}  // namespace purlin
