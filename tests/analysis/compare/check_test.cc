#include <gmock/gmock.h>

#include "analysis/compare/compare.h"
#include "tests/support/compared_runs.h"
#include "tests/support/testing.h"

namespace purlin::compared_runs {
namespace {

class CheckTest : public testing::Test {
 protected:
  using enum CheckResult::Outcome;

  static CheckOptions KernelGate(double percent) {
    return {.thresholds = {.kernel_percent = percent}, .gates_kernels = true};
  }
  static ComparedRun OnGpu(const ComparedRun& run, const std::string& product) {
    return Edited(run, [&](pb::SourceSummary::Job& job) {
      for (pb::RankRow& rank : *job.mutable_summary()->mutable_ranks())
        rank.mutable_gpu()->set_product(product);
    });
  }

  RunMaker make_;
  std::vector<ComparedRun> steady_ = make_.Jobs({1, 1, 1, 1, 1});
};

TEST_F(CheckTest, AKernelFailsItOnlyIfKernelsAreGated) {
  const ComparedRun run = make_.Job(Changed(Solver(), kNorm, 1.1));
  EXPECT_EQ(Checked(steady_, run).outcome, kPass);
  EXPECT_EQ(Checked(steady_, run, KernelGate(15)).outcome, kPass);
  const CheckResult check = Checked(steady_, run, KernelGate(5));
  EXPECT_EQ(check.outcome, kRegression);
  EXPECT_THAT(check.failed_kernels, testing::ElementsAre(&KernelNamed(Only(check), "norm")));
}

TEST_F(CheckTest, NoiseIsNoRegression) {
  const std::vector<ComparedRun> noisy = make_.Jobs({0.96, 1, 1.04, 0.96, 1, 1.04});
  const CheckResult check = Checked(noisy, make_.Job(Scaled(Solver(), 1.04)));
  EXPECT_EQ(check.outcome, kPass);
  EXPECT_EQ(ChangedKernels(Only(check)), Verdicts());
}

TEST_F(CheckTest, ABadBaselineRunHidesNoRegression) {
  const std::vector<ComparedRun> spoilt = make_.Jobs({1, 1, 1, 1, 1, 1, 1, 1.6});
  const CheckResult check = Checked(spoilt, make_.Job(Scaled(Solver(), 1.05)));
  EXPECT_EQ(check.outcome, kRegression);
  EXPECT_THAT(Only(check).outliers, testing::ElementsAre(spoilt.back().name));
}

TEST_F(CheckTest, ASeriesKeepsToItsNormalLevel) {
  for (const auto& [first, second] : {std::pair(1.0, 0.7), std::pair(0.7, 1.0)}) {
    std::vector<double> factors(6, first);
    factors.resize(12, second);
    const std::vector<ComparedRun> series = FromLabel(make_.Jobs(factors, {.ranks = 1}));
    for (const double factor : {0.7, 0.77}) {
      const CheckResult check = Checked(series, make_.Job(Scaled(Solver(), factor), {.ranks = 1}));
      EXPECT_EQ(check.outcome, factor == 0.7 ? kPass : kRegression);
      EXPECT_NEAR(Only(check).change.percent, 100 * (factor / 0.7 - 1), 1);
    }
  }
}

TEST_F(CheckTest, ASeriesThatMovesBetweenTwoSpeedsHasThemAsNoise) {
  std::vector<double> factors;
  for (const char speed : std::string_view("FFSSFFSSFFSSSFFFSFFF"))
    factors.push_back(speed == 'S' ? 1.07 : 1);
  const std::vector<ComparedRun> series = FromLabel(make_.Jobs(factors, {.ranks = 1}));
  const CheckResult check = Checked(series, make_.Job(Scaled(Solver(), 1.07), {.ranks = 1}));
  EXPECT_EQ(check.outcome, kPass);
  EXPECT_EQ(ChangedKernels(Only(check)), Verdicts());
}

TEST_F(CheckTest, TheSameWorkInFewerLaunchesIsNoRegression) {
  const CheckResult fused =
      Checked(steady_, make_.Job(Changed(Solver(), kSmooth, 2, 1)), KernelGate(10));
  EXPECT_EQ(fused.outcome, kPass);
  EXPECT_EQ(ChangedKernels(Only(fused)), Verdicts());
  EXPECT_EQ(KernelNamed(Only(fused), "smooth").attribution.cause, Attribution::Cause::kRegrouping);
}

TEST_F(CheckTest, AVaryingCountOrAShorterRunHidesNoSlowKernel) {
  const ComparedRun more_often = make_.Job(Changed(Solver(), kPack, 1, 24));
  EXPECT_EQ(
      Checked({more_often}, make_.Job(Changed(Solver(), kPack, 1.2, 20)), KernelGate(10)).outcome,
      kRegression);
  const CheckResult shorter =
      Checked(steady_, make_.Job(Changed(Solver(), kSmooth, 2), {.rounds = 6}), KernelGate(10));
  EXPECT_EQ(shorter.outcome, kRegression);
  EXPECT_EQ(ChangedKernels(Only(shorter)), (Verdicts{{"smooth", Verdict::kSlower}}));
}

TEST_F(CheckTest, UnlikeRunsCannotBeJudged) {
  using Kind = Mismatch::Kind;
  const auto reason = [&](const ComparedRun& run, const CheckOptions& options = {}) {
    const CheckResult check = Checked({OnGpu(steady_[0], "AMD Instinct MI300X")}, run, options);
    EXPECT_EQ(check.outcome, kCannotJudge);
    return check.mismatch.value().kind;
  };
  const auto timed = [&](pb::RankRow::Timing timing) {
    return Edited(steady_[1], [&](pb::SourceSummary::Job& job) {
      for (pb::RankRow& rank : *job.mutable_summary()->mutable_ranks()) rank.set_timing(timing);
    });
  };
  EXPECT_EQ(reason(OnGpu(steady_[1], "AMD Instinct MI355X")), Kind::kGpu);
  EXPECT_EQ(reason(make_.Job(Solver(), {.ranks = 2})), Kind::kWorldSize);
  EXPECT_EQ(reason(steady_[1], {.same_labels = {"rocm"}}), Kind::kLabel);
  EXPECT_EQ(reason(timed(pb::RankRow::UNDER_COUNTERS)), Kind::kTimedDifferently);
  EXPECT_EQ(reason(timed(pb::RankRow::NONE)), Kind::kNoTimings);
  EXPECT_EQ(Checked({}, steady_[0]).mismatch.value().kind, Kind::kEmptyBaseline);
  EXPECT_THAT(CompareRuns({steady_, {timed(pb::RankRow::NONE)}}, {}), FailsWith("no timings"));
}

TEST_F(CheckTest, ALoneRankIsNamed) {
  const ComparedRun lone =
      Edited(make_.Job(Solver(), {.ranks = 1}),
             [](pb::SourceSummary::Job& job) { job.mutable_summary()->set_expected_ranks(4); });
  const CheckResult check = Checked(steady_, lone);
  EXPECT_EQ(check.mismatch.value().kind, Mismatch::Kind::kMissingRanks);
  EXPECT_EQ(check.lone_rank, 0);
  EXPECT_EQ(Checked(steady_, lone, {.max_missing_percent = 75}).outcome, kPass);
}

TEST_F(CheckTest, OnlyARunThatALabelSelectedIsLeftOut) {
  steady_.push_back(make_.Job(Solver(), {.ranks = 2}));
  const ComparedRun run = make_.Job(Solver());
  EXPECT_EQ(Checked(steady_, run).outcome, kCannotJudge);
  EXPECT_EQ(Compared(steady_, run).set_up_differences.size(), 1);
  const CheckResult check = Checked(FromLabel(steady_), run);
  EXPECT_EQ(check.outcome, kPass);
  EXPECT_EQ(Only(check).baseline_runs, 5);
  EXPECT_EQ(check.compared.runs->warnings.size(), 1);
}

}  // namespace
}  // namespace purlin::compared_runs
