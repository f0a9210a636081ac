#include "analysis/kernels/analyze.h"

#include <algorithm>
#include <numeric>

#include "tests/support/counter_workloads.h"
#include "tests/support/testing.h"

namespace purlin::counter_workloads {
namespace {

absl::StatusOr<SourceAnalysis> AnalyzeGemmsAndCopies(AnalyzeOptions options) {
  if (options.counters.blocks.empty()) options.counters.blocks = {"0"};
  return AnalyzeSource(WorkloadOf({CountedRank(0, GemmsAndCopies())}), options);
}

TEST(AnalyzeSource, KernelsComeByTimeAndAChoiceKeepsTheirNumbers) {
  ASSERT_OK_AND_ASSIGN(const SourceAnalysis analysis, AnalyzeGemmsAndCopies({.kernels = {"copy"}}));
  const KernelTimes& first = analysis.top.kernels.at(0);
  EXPECT_EQ(first.name, "gemm<1, 2>");
  EXPECT_EQ(std::tuple(first.count, first.total, first.median), std::tuple(2, 10'000, 5000));
  ASSERT_EQ(analysis.choice.kernels.size(), 1U);
  EXPECT_EQ(analysis.choice.kernels[0].index, 1);
  EXPECT_EQ(analysis.MeanOfChosen().launches, 2);
  EXPECT_EQ(analysis.MeanOfChosen().ns, 1000);
}

TEST(AnalyzeSource, LaunchesOfManySecondsCountInTheMedianAndTheExtremes) {
  constexpr int64_t kLong = 5'000'000'001;
  const ShardRef trace = TraceShard({{"k", 1, 7}, {"k", 10, kLong}, {"k", 2 * kLong, kLong + 2}});
  ASSERT_OK_AND_ASSIGN(const auto analysis, AnalyzeSource(WorkloadOf({RankOf(0, {trace})}), {}));
  const KernelTimes& k = analysis.top.kernels.at(0);
  EXPECT_EQ(std::tuple(k.shortest, k.median, k.longest), std::tuple(7, kLong, kLong + 2));
}

TEST(AnalyzeSource, TheDispatchesOutliveTheAnalysis) {
  const auto dispatches = AnalyzeGemmsAndCopies({.gpus = {"3"}}).value().dispatches;
  std::vector<std::string> seen;
  EXPECT_OK(dispatches([&](const DispatchRecord& dispatch) {
    seen.push_back(StrCat(dispatch.id, " ", dispatch.kernel, " ", dispatch.duration_ns));
    return true;
  }));
  EXPECT_THAT(seen, testing::ElementsAre("1 copy 1000", "3 copy 1000"));
}

TEST(AnalyzeSource, TheHistogramHoldsEachChosenLaunchOnce) {
  for (auto [options, durations] : std::vector<std::pair<AnalyzeOptions, std::vector<int64_t>>>{
           {{}, {1000, 1000, 4000, 6000}},
           {{.kernels = {"1"}}, {1000, 1000}},
           {{.dispatches = {"2"}}, {6000}}}) {
    options.histogram = true;
    const DurationHistogram histogram = AnalyzeGemmsAndCopies(options).value().histogram.value();
    int64_t launches = 0;
    for (size_t i = 0; i < histogram.bins.size(); ++i) {
      std::vector<int64_t> inside = durations;
      std::erase_if(inside, [&](int64_t ns) {
        return ns < histogram.edges_ns[i] || ns >= histogram.edges_ns[i + 1];
      });
      EXPECT_EQ(histogram.bins[i].launches, std::ssize(inside));
      EXPECT_EQ(histogram.bins[i].total_ns, std::accumulate(inside.begin(), inside.end(), 0.0));
      launches += histogram.bins[i].launches;
    }
    EXPECT_EQ(launches, std::ssize(durations));
  }
}

TEST(AnalyzeSource, EachGpuModelHasItsOwnMetrics) {
  const Workload mixed = WorkloadOf(
      {CountedRank(0, {Hits("k", 9, 1, 3)}, {{"gpu_arch", "gfx90a"}, {"gpu_model", "MI250X"}}),
       CountedRank(1, {Hits("k", 9, 3, 1)})});
  ASSERT_OK_AND_ASSIGN(const SourceAnalysis analysis,
                       AnalyzeSource(mixed, {.counters = {.blocks = {"sol"}}}));
  std::map<std::string, double> rates;
  for (const auto& metrics : analysis.metrics)
    rates[metrics->model] = ValueOf(*metrics, "sol.l2_hit_rate").value;
  EXPECT_EQ(rates, (Counters{{"MI250X", 25}, {"MI300X", 75}}));
}

TEST(AnalyzeSource, WhatTheSourceLacksIsAnError) {
  EXPECT_THAT(AnalyzeGemmsAndCopies({.dispatches = {"9"}}), FailsWith("IDs from 0 to 3"));
  EXPECT_THAT(AnalyzeGemmsAndCopies({.torch = {.only_list = true}}), FailsWith("no torch"));
  EXPECT_THAT(AnalyzeGemmsAndCopies({.counters = {.blocks = {"21"}}}), FailsWith("no PC samples"));
}

}  // namespace
}  // namespace purlin::counter_workloads
