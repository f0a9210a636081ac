#include "analysis/metrics/verdict.h"

#include "tests/support/counter_workloads.h"
#include "tests/support/testing.h"

namespace purlin::counter_workloads {
namespace {

JobVerdict VerdictOf(const RankShards& rank) {
  return MetricsOf({rank}, {.counters = {.blocks = {"2"}}})->verdict.value();
}

KernelVerdict VerdictOf(const Busy& busy, const Texts& system = {}) {
  return VerdictOf(CountedRank(0, {BusyLaunch("k", 1, busy)}, system)).kernels.at(0);
}

TEST(CounterVerdict, TheJobHasTheLimitsOfItsKernels) {
  const JobVerdict job =
      VerdictOf(CountedRank(0, {BusyLaunch("a", 3, {.l2 = 0.7, .vector = 0.95}),
                                BusyLaunch("b", 2, {.l2 = 0.7, .matrix = 0.95})}));
  ASSERT_EQ(job.shares.size(), 2U);
  EXPECT_EQ(job.shares[0].limit, KernelLimit::kVectorAlus);
  EXPECT_DOUBLE_EQ(job.shares[0].percent, 60);
  EXPECT_EQ(job.shares[1].limit, KernelLimit::kMatrixCores);
  EXPECT_DOUBLE_EQ(job.shares[1].percent, 40);
  EXPECT_EQ(job.main_kernel, 0U);
}

TEST(CounterVerdict, ManySmallKernelsOutweighTheCostliest) {
  std::vector<TestLaunch> launches = {BusyLaunch("gemm", 2, {.matrix = 0.9})};
  for (int i = 0; i < 8; ++i) launches.push_back(BusyLaunch(StrCat("copy", i), 1, {.memory = 0.8}));
  const JobVerdict job = VerdictOf(CountedRank(0, launches));
  EXPECT_EQ(job.shares[0].limit, KernelLimit::kMemoryBandwidth);
  EXPECT_DOUBLE_EQ(job.shares[0].percent, 80);
  const UnitLoad& busiest = job.kernels[job.main_kernel].loads.front();
  EXPECT_EQ(busiest.unit, KernelLimit::kMemoryBandwidth);
  EXPECT_NEAR(busiest.percent, 80, 1e-3);
}

TEST(CounterVerdict, ASizeThatContradictsTheModelIsUnclear) {
  EXPECT_EQ(
      VerdictOf({.vector = 0.45}, {{"cu_per_gpu", "152"}, {"compute_partition", "SPX"}}).limit,
      KernelLimit::kUnclear);
}

TEST(CounterVerdict, AnImpossibleShareIsUnclear) {
  for (const Busy& busy : {Busy{.memory = 2}, Busy{.vector = 2}, Busy{.matrix = 2}}) {
    const KernelVerdict verdict = VerdictOf(busy);
    EXPECT_EQ(verdict.limit, KernelLimit::kUnclear);
    EXPECT_NEAR(verdict.impossible_load.value().percent, 200, 1e-3);
  }
  const KernelVerdict waits = VerdictOf({.more = {{"SQ_WAIT_ANY", 200}, {"SQ_WAVE_CYCLES", 100}}});
  EXPECT_EQ(waits.limit, KernelLimit::kUnclear);
  EXPECT_EQ(waits.waiting_percent, 200);
}

TEST(CounterVerdict, WavesThatWaitWhileNoUnitIsBusyMeanLatency) {
  EXPECT_EQ(VerdictOf({.more = {{"SQ_WAIT_ANY", 80}, {"SQ_WAVE_CYCLES", 100}}}).limit,
            KernelLimit::kLatency);
}

TEST(CounterVerdict, CountersThatOutlastTheLaunchDoNotMakeItLookSmall) {
  EXPECT_EQ(VerdictOf({.more = {{"SQ_BUSY_CU_CYCLES", kCuCycles / 10}}}).limit,
            KernelLimit::kTooLittleWork);
  EXPECT_EQ(VerdictOf({.more = {{"SQ_BUSY_CU_CYCLES", kCuCycles}, {"GRBM_GUI_ACTIVE", 80 * 2.1e6}}})
                .limit,
            KernelLimit::kNoSingleLimit);
}

TEST(CounterVerdict, L2IsHeldToItsMeasuredPeakWhereThatIsHigher) {
  RankShards rank = CountedRank(0, {BusyLaunch("k", 1, {.l2 = 0.8})});
  rank.shards.push_back(ContextShard(schema::kEmpiricalPeaksFormat,
                                     {{"L2Bw_empirical_peak", StrCat(2 * 128 * 128 * 2.1)}},
                                     "roofline.csv"));
  const UnitLoad load = VerdictOf(RankOf(0, rank.shards)).kernels[0].loads.front();
  EXPECT_EQ(load.unit, KernelLimit::kL2Bandwidth);
  EXPECT_NEAR(load.percent, 40, 1e-3);
  EXPECT_TRUE(load.of_measured_peak);
}

TEST(CounterVerdict, VectorMultiplyAddsBesideIdleMatrixCoresAreNoted) {
  EXPECT_TRUE(VerdictOf({.vector = 0.9, .more = {{"SQ_INSTS_VALU_FMA_F16", 0.9 * kCuCycles}}})
                  .leaves_matrix_cores_unused);
  EXPECT_FALSE(VerdictOf({.vector = 0.9}).leaves_matrix_cores_unused);
}

}  // namespace
}  // namespace purlin::counter_workloads
