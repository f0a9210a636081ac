#include "analysis/metrics/counter_metrics.h"

#include <algorithm>

#include "tests/support/counter_workloads.h"
#include "tests/support/testing.h"

namespace purlin::counter_workloads {
namespace {

AnalyzeOptions BlocksOfHits() { return {.counters = {.blocks = {"sol", "l2"}}}; }

TEST(CounterMetrics, AvgIsARatioOfSumsAndExtremesArePerLaunch) {
  const auto metrics = MetricsOf({CountedRank(0, GemmsAndCopies())}, BlocksOfHits());
  EXPECT_EQ(ValueOf(*metrics, "l2.l2_hit_rate").value, 100.0 * 265 / 600);
  EXPECT_EQ(ValueOf(*metrics, "l2.l2_hit_rate", "Min").value, 0);
  EXPECT_EQ(ValueOf(*metrics, "l2.l2_hit_rate", "Max").value, 90);
}

TEST(CounterMetrics, AMissingCounterIsNull) {
  const auto metrics = MetricsOf({CountedRank(0, GemmsAndCopies())}, BlocksOfHits());
  EXPECT_TRUE(std::isnan(ValueOf(*metrics, "sol.valu_flops").value));
}

TEST(CounterMetrics, RanksWithDifferentPassesGiveAMarkedEstimate) {
  const auto metrics = MetricsOf({CountedRank(0, {{"k", 0, 100, {{"TCC_HIT_sum", 30}}}}),
                                  CountedRank(1, {{"k", 0, 100, {{"TCC_MISS_sum", 10}}}})},
                                 BlocksOfHits());
  EXPECT_EQ(ValueOf(*metrics, "l2.l2_hit_rate").value, 75);
  EXPECT_TRUE(std::isnan(ValueOf(*metrics, "l2.l2_hit_rate", "Max").value));
  const auto [table, metric] = metrics->chosen.Find("l2.l2_hit_rate");
  EXPECT_TRUE(metrics->CoverageOf(*table, *metric).estimated);
  EXPECT_EQ(metrics->CoverageOf(*table, *metric).percent, 0);
}

TEST(CounterMetrics, TheSpreadNamesTheRanks) {
  const auto metrics =
      MetricsOf({CountedRank(0, {Hits("k", 9, 90, 10)}), CountedRank(1, {Hits("k", 9, 0, 100)}),
                 CountedRank(2, {Hits("k", 9, 60, 40)})},
                BlocksOfHits());
  const auto [table, metric] = metrics->chosen.Find("sol.l2_hit_rate");
  const MetricSpread spread = metrics->SpreadOf(*table, *metric);
  EXPECT_EQ(std::tuple(spread.low, spread.lowest, spread.high, spread.highest),
            std::tuple(0.0, size_t{1}, 90.0, size_t{0}));
  EXPECT_EQ(spread.percent, 180);
  ASSERT_EQ(metrics->WidestSpreads(/*headlines_only=*/true).size(), 1U);
  EXPECT_EQ(metrics->WidestSpreads(/*headlines_only=*/true)[0].metric, metric);
}

TEST(CounterMetrics, AnExplainedMetricNamesThePassOfEachCounter) {
  const auto metrics =
      MetricsOf({CountedRank(0, GemmsAndCopies())}, {.counters = {.explain = {"l2_hit_rate"}}});
  EXPECT_FALSE(metrics->verdict);
  const auto& [pass, totals] = *metrics->counter_sources.value().at("TCC_HIT_sum").begin();
  EXPECT_EQ(pass.second, "pmc_1/pass.csv");
  EXPECT_EQ(std::tuple(totals.launches, totals.sum, totals.high), std::tuple(4, 265.0, 150.0));
}

TEST(CounterRoofline, APointIsPlacedWithoutAPrecisionThatWasNotCounted) {
  TestLaunch launch = BusyLaunch(
      "k", 1, {.more = {{"SQ_INSTS_VALU_MFMA_MOPS_BF16", 1000}, {"TCC_EA0_RDREQ_sum", 100}}});
  launch.duration = 100;
  launch.counters.erase("SQ_INSTS_VALU_MFMA_MOPS_F8");
  const auto metrics = MetricsOf({CountedRank(0, {launch})}, {.counters = {.blocks = {"4"}}});
  EXPECT_TRUE(std::isnan(ValueOf(*metrics, "4.2.4", "Value").value));
  const CounterRoofline& roofline = metrics->roofline;
  ASSERT_EQ(roofline.points.size(), 1U);
  EXPECT_EQ(roofline.points[0].gflops_per_s, 5120);
  EXPECT_EQ(roofline.bandwidths[0].name, "HBM");
  EXPECT_EQ(roofline.points[0].flops_per_byte[0], 80);
  EXPECT_EQ(roofline.not_counted.size(), 1U);
  EXPECT_EQ(std::ranges::count(roofline.ceilings, "MFMA BF16", &CounterRoofline::Roof::name), 1);
}

TEST(CounterRoofline, TheLongestDispatchesAreHeldAgainstTheirNearestPeak) {
  const RankShards rank =
      CountedRank(0, {BusyLaunch("k", 1, {.memory = 0.1}), BusyLaunch("k", 2, {.memory = 0.5}),
                      BusyLaunch("k", 3, {.memory = 2})});
  const CounterRooflineOptions two = {CounterRooflineOptions::Points::kDispatches, 2};
  const auto metrics = MetricsOf({rank}, {.counters = {.blocks = {"4"}, .roofline = two}});
  const std::vector<CounterRoofline::Point>& points = metrics->roofline.points;
  ASSERT_EQ(points.size(), 2U);
  EXPECT_EQ(std::pair(points[0].dispatch, points[1].dispatch), std::pair(2L, 1L));
  EXPECT_TRUE(points[0].impossible);
  EXPECT_FALSE(points[1].impossible);
  EXPECT_EQ(points[1].nearest->quantity, "roof_hbm_bandwidth");
  EXPECT_NEAR(points[1].nearest_percent, 50 * 5324.8 / metrics->gpu.Peak("HBMBw"), 1e-3);
}

}  // namespace
}  // namespace purlin::counter_workloads
