#include "analysis/compare/comparison.h"

#include <gmock/gmock.h>

#include "analysis/compare/highlights.h"
#include "shard/skip_kinds.h"
#include "tests/support/compared_runs.h"

namespace purlin::compared_runs {
namespace {

class ComparisonTest : public testing::Test {
 protected:
  RunMaker make_;
  std::vector<ComparedRun> steady_ = make_.Jobs({1, 1, 1, 1, 1});
};

TEST_F(ComparisonTest, TheChangeIsSplitIntoPartsThatAddUp) {
  const Program before = Joined(Solver(), 1, {{"ncclDevKernel_AllReduce", 30e3}});
  Program after = Changed(Changed(Changed(before, kFlux, 1.25), kSmooth, 1, 3), 6, 3);
  after[kRestrict].gap_ns = 52e3;
  after.erase(after.begin() + kNorm);
  after.push_back({"checksum", 70e3, 2});
  const ComparedRun first = make_.Job(before, {.drift = 0});
  const ComparisonResult result = Compared({first}, make_.Job(after, {.drift = 0}));
  const Comparison& comparison = Only(result);
  const ChangeBreakdown& parts = comparison.breakdown;
  EXPECT_NEAR(parts.launch_time_ns, 1200e3, 30e3);
  EXPECT_NEAR(parts.launch_count_ns, 1800e3, 30e3);
  EXPECT_NEAR(parts.new_kernels_ns, 1680e3, 30e3);
  EXPECT_NEAR(parts.vanished_kernels_ns, -240e3, 30e3);
  EXPECT_NEAR(parts.exposed_communication_ns, 720e3, 30e3);
  EXPECT_NEAR(parts.idle_ns, 648e3, 30e3);
  EXPECT_EQ(parts.overlap_ns, 0);
  EXPECT_EQ(parts.exposed_copy_ns, 0);
  EXPECT_NEAR(SumOf(parts), comparison.added_ns(), 1e-3);
  EXPECT_EQ(ChangedKernels(comparison), (Verdicts{{"flux", Verdict::kSlower},
                                                  {"checksum", Verdict::kNew},
                                                  {"norm", Verdict::kGone},
                                                  {"ncclDevKernel_AllReduce", Verdict::kSlower}}));
  EXPECT_NEAR(KernelNamed(comparison, "flux").change.percent, 25, 0.7);
  EXPECT_FALSE(comparison.knows_noise());
}

TEST_F(ComparisonTest, PartsThatSavedTimeAreNegative) {
  const ComparisonResult result =
      Compared(steady_, make_.Job(Changed(Changed(Solver(), kFlux, 0.5), kSmooth, 1, 1)));
  EXPECT_NEAR(Only(result).breakdown.launch_time_ns, -2400e3, 50e3);
  EXPECT_NEAR(Only(result).breakdown.launch_count_ns, -1800e3, 50e3);
  EXPECT_EQ(Only(result).change.verdict, Verdict::kFaster);
}

TEST_F(ComparisonTest, EvidenceHoldsWhatElseChanged) {
  const ComparisonResult result = ComparedWithCounters();
  std::map<std::string, std::pair<double, double>> figures;
  for (const ChangedFigure& figure : KernelNamed(Only(result), "flux").evidence.value().figures)
    figures[figure.name] = {figure.before, figure.after};
  EXPECT_EQ(figures, (decltype(figures){{"scratch bytes", {0, 64}},
                                        {"vector registers", {32, 200}},
                                        {"occupancy in waves per SIMD", {8, 2}},
                                        {"L2 hit rate", {90, 50}}}));
  const Evidence& smooth = KernelNamed(Only(result), "smooth").evidence.value();
  EXPECT_TRUE(smooth.has_counters && smooth.figures.empty());
}

TEST_F(ComparisonTest, RenamedKernelsArePaired) {
  const auto run = [&](std::string_view tile, int number) {
    Program program = Solver();
    program.push_back({StrCat("Cijk_Ailk_Bljk_BBS_BH_MT", tile, "x32_MI16x16x1_SN"), 500e3});
    for (const double ns : {10e3, 30e3, 90e3})
      program.push_back({StrCat("triton_poi_fused_add_", number++), ns});
    return make_.Job(program);
  };
  const ComparedRun first = run("128x128", 3);
  const ComparisonResult result = Compared({first}, run("256x64", 4));
  const Comparison& comparison = Only(result);
  EXPECT_EQ(ChangedKernels(comparison), Verdicts());
  EXPECT_EQ(std::ranges::count_if(comparison.kernels,
                                  [](const auto& each) { return each.rename.has_value(); }),
            4);
  EXPECT_EQ(KernelNamed(comparison, "triton_poi_fused_add_5").old_name(), "triton_poi_fused_add_4");
}

TEST_F(ComparisonTest, OneSlowRankIsNotBlamedOnTheKernels) {
  const ComparisonResult result =
      Compared(steady_, make_.Job(Solver(), {.special = {{2, Scaled(Solver(), 1.4)}}}));
  const Comparison& comparison = Only(result);
  EXPECT_EQ(comparison.change.verdict, Verdict::kSlower);
  EXPECT_EQ(ChangedKernels(comparison), Verdicts());
  ASSERT_EQ(comparison.slow_ranks.size(), 1);
  EXPECT_EQ(comparison.slow_ranks[0].rank, 2);
  EXPECT_EQ(comparison.slow_ranks[0].host, "node1");
  EXPECT_NEAR(comparison.slow_ranks[0].percent, 40, 1.5);
  const Attribution& found = KernelNamed(comparison, "flux").attribution;
  EXPECT_EQ(found.cause, Attribution::Cause::kFewRanks);
  EXPECT_THAT(found.ranks, testing::ElementsAre(2));
}

TEST_F(ComparisonTest, ACopyOrFillThatIsNoLongerFiledAsAKernelIsNotGone) {
  const ComparedRun filed = make_.Job(
      Joined(Solver(), 1,
             {{"__amd_rocclr_copyBuffer", 100e3}, {"__amd_rocclr_fillBufferAligned", 100e3}}));
  const ComparedRun unfiled = Edited(filed, [](pb::SourceSummary::Job& job) {
    job.mutable_summary()->mutable_kernels()->DeleteSubrange(0, 2);
  });
  const ComparisonResult result = Compared({filed}, unfiled);
  const Comparison& comparison = Only(result);
  EXPECT_EQ(ChangedKernels(comparison), Verdicts());
  EXPECT_EQ(comparison.breakdown.vanished_kernels_ns, 0);
  EXPECT_EQ(KernelNamed(comparison, "__amd_rocclr_copyBuffer").attribution.cause,
            Attribution::Cause::kCopyFiling);
  EXPECT_EQ(KernelNamed(comparison, "__amd_rocclr_fillBufferAligned").attribution.cause,
            Attribution::Cause::kFillFiling);
}

TEST_F(ComparisonTest, AKernelWhoseRecordsWereLostIsNotGone) {
  Program rest = Solver();
  rest.erase(rest.begin() + kNorm);
  const ComparedRun without = make_.Job(rest);
  EXPECT_EQ(ChangedKernels(Only(Compared(steady_, without))), (Verdicts{{"norm", Verdict::kGone}}));
  const ComparedRun lossy = Edited(without, [](pb::SourceSummary::Job& job) {
    pb::Skip& skip = *job.mutable_summary()->add_skips();
    skip.set_kind(std::string(skips::kLostKernels.name));
    skip.set_count(48);
  });
  const ComparisonResult result = Compared(steady_, lossy);
  EXPECT_EQ(KernelNamed(Only(result), "norm").attribution.cause, Attribution::Cause::kLostRecords);
  EXPECT_EQ(ChangedKernels(Only(result)), Verdicts());
  EXPECT_EQ(result.incomplete_runs.size(), 1);
  EXPECT_EQ(SummarizeComparison(Only(result), {}).headline, Highlights::Headline::kInDoubt);
  EXPECT_EQ(Checked(steady_, lossy).mismatch.value().kind, Mismatch::Kind::kLostRecords);
  EXPECT_EQ(Checked({lossy}, steady_[0]).mismatch.value().kind, Mismatch::Kind::kLostRecords);
}

TEST_F(ComparisonTest, TheHeadlineSaysWhyAVerdictIsSame) {
  using enum Highlights::Headline;
  const auto headline = [](const ComparisonResult& result) {
    EXPECT_EQ(Only(result).change.verdict, Verdict::kSame);
    return SummarizeComparison(Only(result), {}).headline;
  };
  EXPECT_EQ(headline(Compared(steady_, make_.Job(Solver()))), kNoChange);
  const std::vector<ComparedRun> noisy = make_.Jobs({1, 1.3, 1});
  EXPECT_EQ(headline(Compared(noisy, make_.Job(Scaled(Solver(), 2)))), kTooNoisy);
}

TEST_F(ComparisonTest, AMostlyIdleGpuIsJudgedByItsBusyTime) {
  const ComparedRun first = make_.Job(Paused(Solver(), 5e6));
  const ComparisonResult result = Compared({first}, make_.Job(Paused(Solver(), 8e6)));
  const Highlights highlights = SummarizeComparison(Only(result), {});
  EXPECT_EQ(highlights.headline, Highlights::Headline::kMostlyIdle);
  EXPECT_EQ(highlights.busy.verdict, Verdict::kSame);
  EXPECT_TRUE(highlights.changed_on_host);
  EXPECT_EQ(highlights.costliest, &KernelNamed(Only(result), "flux"));
}

TEST_F(ComparisonTest, KernelsStandOutByTheTimeThatTheyAdd) {
  const ComparisonResult result =
      Compared({steady_[0]},
               make_.Job(Changed(Changed(Changed(Solver(), kFlux, 1.1), kProlong, 3), kNorm, 1.1)));
  const Highlights highlights = SummarizeComparison(Only(result), {});
  EXPECT_THAT(highlights.kernels, testing::ElementsAre(&KernelNamed(Only(result), "prolong"),
                                                       &KernelNamed(Only(result), "flux")));
  EXPECT_EQ(highlights.minor_changes, 1);
}

}  // namespace
}  // namespace purlin::compared_runs
