#include "analysis/roofline/advice.h"

#include "tests/analysis/roofline/counted_jobs.h"
#include "tests/support/testing.h"

namespace purlin::counted_jobs {
namespace {

using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Field;

std::vector<Advice> AdviceOn(const CountedLaunch& launch) {
  return AnalyzeLaunches({launch}).findings.at(0).advice;
}

auto Is(Advice::Kind kind, double value = 0, double other = 0) {
  return AllOf(Field(&Advice::kind, kind), Field(&Advice::value, DoubleNear(value, 1e-9)),
               Field(&Advice::other, other));
}

TEST(RooflineAdvice, NamesOnlyTheCauseThatWasMeasured) {
  const auto raise = Is(Advice::kReuseBeforeL2);
  EXPECT_THAT(AdviceOn({"k", 90000, Stream()}), ElementsAre(Is(Advice::kLatency), raise));
  EXPECT_THAT(AdviceOn({"k", 8000, Stream()}), ElementsAre(Is(Advice::kShortLaunch, 8000), raise));
  EXPECT_THAT(AdviceOn({"k", 90000, Stream(), 4096}),
              ElementsAre(Is(Advice::kSmallGrid, 16, 304), raise));
  CountedLaunch launch = {.kernel = "k", .duration_ns = 90000, .counters = Stream(), .scratch = 96};
  EXPECT_THAT(AdviceOn(launch), ElementsAre(Is(Advice::kScratch, 96), raise));
  launch.scratch = 0;
  launch.vgprs = 200;
  EXPECT_THAT(AdviceOn(launch), ElementsAre(Is(Advice::kManyRegisters, 200, 168), raise));
  EXPECT_EQ(AdviceOn(launch).at(0).wavefronts, 2);
  const Counters conflicts =
      With(Stream(), {{"SQ_LDS_IDX_ACTIVE", 2e7}, {"SQ_LDS_BANK_CONFLICT", 15e6}});
  EXPECT_THAT(AdviceOn({"k", 90000, conflicts}),
              ElementsAre(Is(Advice::kBankConflicts, 75), Is(Advice::kFewerLdsReads)));
}

TEST(RooflineAdvice, ANearlyPerfectKernelIsOnlyToldHowToRaiseItsRoof) {
  EXPECT_THAT(AdviceOn({"k", 5000, Stream(), 4096}), ElementsAre(Is(Advice::kReuseBeforeL2)));
}

TEST(RooflineAdvice, DoubtsTheInputFarAboveTheRoof) {
  EXPECT_THAT(
      AdviceOn({"k", 2000, Stream()}),
      ElementsAre(Is(Advice::kFarAboveRoof), Field(&Advice::kind, Advice::kUseMatrixCores)));
  const std::vector<Advice> advice = AdviceOn({"k", 4000, With(Fma(), {{"TCC_REQ_sum", 1e9}})});
  ASSERT_THAT(advice, ElementsAre(Is(Advice::kImpossibleTraffic, 128e9 / 4000 / kL2Bandwidth)));
  EXPECT_EQ(advice[0].level, kL2);
}

TEST(RooflineAdvice, SendsVectorMultiplyAddsToTheMatrixCores) {
  const KernelFindings findings = AnalyzeLaunches({{"k", 25000, Fma(10)}}).findings.at(0);
  EXPECT_TRUE(findings.leaves_matrix_cores_unused);
  EXPECT_THAT(findings.advice, ElementsAre(Is(Advice::kUseMatrixCores, 158578.1563 / kFmaF64Peak),
                                           Is(Advice::kNarrowerType, 95625.52344 / kFmaF64Peak)));
  ASSERT_EQ(findings.main_work.size(), 1);
  EXPECT_EQ(findings.main_work[0].kind, kFmaF64);
  EXPECT_DOUBLE_EQ(findings.main_work[0].time_percent, 100);
}

TEST(RooflineAdvice, NamesARankThatFallsShort) {
  const Analyzed result = Analyze(WorkloadOf(
      {CountedRank(0, {{"k", 20000, Stream()}}), CountedRank(1, {{"k", 40000, Stream()}})}));
  EXPECT_THAT(result.findings.at(0).advice, ::testing::Contains(Is(Advice::kSlowRank, 50)));
  EXPECT_EQ(result.measured.kernels[0].lowest.rank, "1");
}

}  // namespace
}  // namespace purlin::counted_jobs
