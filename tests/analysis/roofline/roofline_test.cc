#include "analysis/roofline/roofline.h"

#include <algorithm>
#include <cmath>

#include "tests/analysis/roofline/counted_jobs.h"
#include "tests/support/testing.h"

namespace purlin::counted_jobs {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr double kFmaPercent = 100 * 32000 / kFmaF64Peak;     // in 4,000 ns
constexpr double kStreamPercent = 100 * 8000 / kL2Bandwidth;  // in 16,000 ns

TEST(AnalyzeRoofline, FindsTheLimiterAndTheShareOfItsRoof) {
  const Analyzed result = AnalyzeLaunches({{"fma", 4000, Fma()}, {"stream", 16000, Stream()}});
  EXPECT_THAT(result.warnings, IsEmpty());
  const KernelRoofline& stream = result.measured.kernels.at(0);
  const KernelRoofline& fma = result.measured.kernels.at(1);
  EXPECT_EQ(fma.roofline.curved.limiter, kComputeLimiter);
  EXPECT_EQ(fma.operations, 128e6);
  EXPECT_DOUBLE_EQ(fma.percent, kFmaPercent);
  EXPECT_EQ(fma.time_percent, 20);
  EXPECT_EQ(stream.roofline.curved.limiter, kL2);
  EXPECT_DOUBLE_EQ(stream.roofline.intensity[kL2], 0.001);
  EXPECT_DOUBLE_EQ(stream.percent, kStreamPercent);
  EXPECT_DOUBLE_EQ(stream.TimeAtStake(), 16000 - 128e6 / kL2Bandwidth);
  const GpuTotals& gpu = result.measured.gpus.at(0);
  EXPECT_EQ(gpu.total_ns, 20000);
  EXPECT_DOUBLE_EQ(gpu.curved_percent.Mean(), 0.2 * kFmaPercent + 0.8 * kStreamPercent);
  EXPECT_DOUBLE_EQ(gpu.at_stake_ns, stream.TimeAtStake() + fma.TimeAtStake());
}

TEST(AnalyzeRoofline, TotalsArePlainMeansAndCountersAreWeightedByTime) {
  const Analyzed result = AnalyzeLaunches({{"fma", 1000, Fma()}, {"fma", 3000, Fma(3), 512}});
  const KernelRoofline& kernel = result.measured.kernels.at(0);
  EXPECT_EQ(kernel.operations, 256e6);
  EXPECT_EQ(kernel.mean_ns, 2000);
  const std::vector<std::string>& names = result.plan.counters;
  EXPECT_EQ(kernel.means.counters()[std::ranges::find(names, "SQ_INSTS_VALU") - names.begin()],
            2.5e6);
}

TEST(AnalyzeRoofline, APartitionHasItsOwnRoof) {
  const Analyzed result =
      Analyze(WorkloadOf({CountedRank(0, {{"fma", 9000, Fma()}}),
                          CountedRank(1, {{"fma", 8000, Fma()}}, {0, 1, 2, 3}, 38)}));
  const KernelRoofline& part = result.measured.kernels.at(1);
  EXPECT_EQ(result.plan.gpus[part.gpu].label, "MI300X (38 of 304 CUs)");
  EXPECT_DOUBLE_EQ(result.measured.kernels[0].roofline.curved.rate, kFmaF64Peak);
  EXPECT_DOUBLE_EQ(part.roofline.curved.rate, kFmaF64Peak / 8);
}

TEST(AnalyzeRoofline, AJobWithoutCountersDoesNotCostItsBundle) {
  const Analyzed result =
      Analyze({.jobs = {{.name = "counted", .ranks = {CountedRank(0, {{"fma", 4000, Fma()}})}},
                        {.name = "timed", .ranks = {CountedRank(0, {{"fma", 9000}}, {})}}}});
  EXPECT_EQ(result.measured.kernels.at(0).count, 1);
  EXPECT_EQ(result.measured.kernels.at(0).total_ns, 4000);
  EXPECT_THAT(result.warnings, ElementsAre(HasSubstr("timed")));
}

TEST(AnalyzeRoofline, PassesSpreadOverRanksGiveAMarkedEstimate) {
  const std::vector<CountedLaunch> launches(2, {"stream", 16000, Stream()});
  const Analyzed result =
      Analyze(WorkloadOf({CountedRank(0, launches, {0}), CountedRank(1, launches, {1}),
                          CountedRank(2, launches, {2}), CountedRank(3, launches, {3})}));
  const KernelRoofline& kernel = result.measured.kernels.at(0);
  EXPECT_EQ(kernel.count, 8);
  EXPECT_EQ(kernel.estimated, 8);
  EXPECT_DOUBLE_EQ(kernel.percent, kStreamPercent);
}

TEST(AnalyzeRoofline, LeavesOutLaunchesWhosePassesDisagree) {
  const Analyzed result =
      AnalyzeLaunches({{"k", 4000, Fma()}, {"k", 5, With(Fma(), {{"SQ_INSTS_VALU", 0}})}});
  EXPECT_EQ(result.measured.kernels.at(0).count, 1);
  EXPECT_EQ(result.measured.kernels.at(0).total_ns, 4000);
  EXPECT_THAT(result.warnings, ElementsAre(ContainsRegex("pmc_3.*disagree")));
}

TEST(AnalyzeRoofline, NeverCountsMatrixInstructionsTwice) {
  const CountedLaunch gemm = {"gemm",
                              4000,
                              {{"SQ_INSTS_VALU_MFMA_MOPS_F16", 320},
                               {"SQ_INSTS_VALU_MFMA_F16", 10},
                               {"SQ_INSTS_VALU", 11}}};
  EXPECT_EQ(AnalyzeLaunches({gemm}).measured.kernels.at(0).operations, 320 * 512 + 64);
  const Analyzed three_passes = Analyze(WorkloadOf({CountedRank(0, {gemm}, {0, 1, 2})}));
  EXPECT_EQ(three_passes.measured.kernels.at(0).operations, 320 * 512);
  EXPECT_THAT(three_passes.warnings, ElementsAre(HasSubstr("SQ_INSTS_VALU_MFMA")));
}

TEST(AnalyzeRoofline, TheLargestFewAreSignificantUnlessAThresholdIsGiven) {
  std::vector<CountedLaunch> launches;
  launches.reserve(20);
  for (int i = 0; i < 20; ++i) launches.push_back({"k" + std::to_string(i), 4000, Fma()});
  EXPECT_EQ(AnalyzeLaunches(launches).significant_kernels, 3);
  EXPECT_EQ(AnalyzeLaunches(launches, {.significant_time_percent = 10}).significant_kernels, 0);
  EXPECT_EQ(AnalyzeLaunches(launches, {.significant_time_percent = 5}).significant_kernels, 20);
}

TEST(AnalyzeRoofline, StreamsOutliveTheWorkloadAndStopWhenAsked) {
  const Analyzed result =
      AnalyzeLaunches({{"fma", 4000, Fma()}, {"fma", 16000, Fma()}}, {.dispatch_details = true});
  EXPECT_FALSE(result.dispatch_points);
  int taken = 0;
  EXPECT_OK(result.dispatch_details([&](const DispatchRoofline& record) {
    ++taken;
    EXPECT_EQ(record.dispatch.kernel, "fma");
    EXPECT_DOUBLE_EQ(record.PercentOf(record.roofline.curved), kFmaPercent);
    EXPECT_EQ(record.time_percent, 20);
    EXPECT_EQ(record.kernel_time_percent, 100);
    EXPECT_EQ(record.InTrace(schema::kEnd) - record.InTrace(schema::kStart), 4000);
    return false;
  }));
  EXPECT_EQ(taken, 1);
}

}  // namespace
}  // namespace purlin::counted_jobs
