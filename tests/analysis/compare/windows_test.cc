// Windows are judged by their rate of work, and never by their length.
#include <gmock/gmock.h>

#include <tuple>

#include "analysis/compare/compare.h"
#include "analysis/compare/highlights.h"
#include "tests/support/compared_runs.h"

namespace purlin::compared_runs {
namespace {

class WindowsTest : public testing::Test {
 protected:
  using enum CheckResult::Outcome;

  RunMaker make_;
  Program slow_ = Scaled(Solver(), 1.3);
  Program idle_ = Paused(Solver(), 2000 + 0.3 * kSolverRoundNs);
};

TEST_F(WindowsTest, EachKindOfSlowdownIsMeasuredAndPutInItsPart) {
  const std::vector<ComparedRun> baseline = make_.Windows(4, Solver(), {.ms = 80});
  const std::vector<std::tuple<double ChangeBreakdown::*, Program, double>> cases = {
      {&ChangeBreakdown::launch_time_ns, slow_, 0.3 * kSolverKernelNs},
      {&ChangeBreakdown::idle_ns, idle_, 0.3 * kSolverRoundNs},
      {&ChangeBreakdown::launch_count_ns, Changed(Solver(), kFlux, 1, 2), 402e3},
      {&ChangeBreakdown::new_kernels_ns, Joined(Solver(), 1, {{"checksum", 200e3}}), 202e3}};
  for (const auto& [part, program, added_ns] : cases) {
    SCOPED_TRACE(added_ns);
    const CheckResult check = Checked(baseline, make_.Window(program, {.ms = 80}));
    const Comparison& comparison = Only(check);
    EXPECT_EQ(check.outcome, kRegression);
    EXPECT_NEAR(comparison.change.percent, 100 * added_ns / kSolverRoundNs, 3);
    EXPECT_NEAR(SumOf(comparison.breakdown), comparison.added_ns(), 1e-3);
    EXPECT_NEAR(comparison.breakdown.*part / comparison.added_ns(), 1, 0.05);
  }
}

TEST_F(WindowsTest, AnUnchangedProgramPassesWhereverItsWindowsAreCut) {
  // One kernel with a large and a small launch, whose mix depends on where a window is cut.
  const Program two_sizes =
      Joined({{"sweep", 2e6, 1, 1 << 20}}, 1, Joined(Solver(), 1, {{"sweep", 10e3, 1, 1024}}));
  const std::vector<std::tuple<std::string, Program, bool>> cases = {
      {"solver", Solver(), false},
      {"cut", Solver(), true},
      {"sizes", two_sizes, false},
      {"bursts", Paused(Solver(), 2e6), false}};
  for (const auto& [name, program, clip] : cases) {
    const std::vector<ComparedRun> baseline = make_.Windows(3, program, {.phase = 0, .clip = clip});
    for (const auto& [ms, runs] : std::map<double, int>{{7, 1}, {11, 3}, {31, 1}, {53, 3}}) {
      SCOPED_TRACE(StrCat(name, " ", ms));
      const CheckResult check = Checked({baseline.begin(), baseline.begin() + runs},
                                        make_.Window(program, {.ms = ms, .clip = clip}));
      EXPECT_EQ(check.outcome, kPass);
      EXPECT_EQ(Only(check).change.verdict, Verdict::kSame);
      for (const KernelChange* kernel : SummarizeComparison(Only(check), {}).kernels)
        EXPECT_FALSE(kernel->count_changed()) << kernel->name;
      EXPECT_TRUE(clip || ChangedKernels(Only(check)).empty());
    }
  }
}

TEST_F(WindowsTest, ARareKernelAndFusedLaunchesAreNoChange) {
  const std::vector<ComparedRun> baseline = make_.Windows(4, Solver(), {.phase = 0});
  const CheckResult rare = Checked(
      baseline, make_.Window(Joined(Solver(), 30, {{"save", 3e6}}), {.ms = 40, .phase = 0}));
  const CheckResult fused = Checked(baseline, make_.Window(Changed(Solver(), kSmooth, 2, 1)));
  for (const CheckResult* check : {&rare, &fused}) {
    EXPECT_EQ(check->outcome, kPass);
    EXPECT_EQ(ChangedKernels(Only(*check)), Verdicts());
  }
  EXPECT_EQ(KernelNamed(Only(rare), "save").attribution.cause, Attribution::Cause::kRareInWindows);
}

TEST_F(WindowsTest, ARareLaunchOfAnotherSizeIsOtherWork) {
  const auto window = [&](double ns, int64_t grid) {
    return make_.Window(Joined(Solver(), 10, {{"solve", ns, 1, grid}}), {.ms = 16, .phase = 0});
  };
  const ComparedRun small = window(1e6, 1 << 18);
  EXPECT_EQ(Checked({small}, window(3e6, 1 << 20)).outcome, kPass);
}

TEST_F(WindowsTest, UnmarkedWindowsThatHoldLessWorkDoNotPass) {
  const WindowShape unmarked = {.marked = false};
  const std::vector<ComparedRun> baseline = make_.Windows(4, Solver(), unmarked);
  for (const Program& program : {slow_, idle_}) {
    const ComparedRun run = make_.Window(program, unmarked);
    EXPECT_EQ(Checked(baseline, run).outcome, kCannotJudge);
    const WindowDoubt doubt = Only(Compared(baseline, run)).doubt.value();
    EXPECT_EQ(doubt.kind, WindowDoubt::Kind::kUnmarked);
    EXPECT_NEAR(doubt.slowdown_percent, 30, 3);
    EXPECT_NEAR(doubt.less_work_percent, 23, 3);
  }
  EXPECT_EQ(Checked(baseline, make_.Window(Solver(), unmarked)).outcome, kPass);
  EXPECT_EQ(Checked(baseline, make_.Window(Scaled(Solver(), 0.7), unmarked)).outcome, kPass);
}

TEST_F(WindowsTest, WindowsWhoseWorkCannotBeCountedAreNotJudged) {
  const std::vector<ComparedRun> baseline = make_.Windows(1, Solver());
  const CheckResult other = Checked(baseline, make_.Window({{"a", 1e5}, {"b", 1e5}}));
  EXPECT_EQ(other.outcome, kCannotJudge);
  EXPECT_EQ(other.mismatch.value().kind, Mismatch::Kind::kNoCommonKernel);
  const Program solver = Solver();
  const CheckResult doubled =
      Checked(baseline, make_.Window(Joined({solver.begin(), solver.begin() + kNorm}, 1, solver)));
  EXPECT_EQ(doubled.outcome, kCannotJudge);
  EXPECT_EQ(Only(doubled).doubt.value().kind, WindowDoubt::Kind::kUncountableWork);
}

}  // namespace
}  // namespace purlin::compared_runs
