// The sentences of a comparison carry the facts of its result.
#include "commands/compare/findings.h"

#include <gmock/gmock.h>

#include "commands/compare/phrases.h"
#include "tests/support/compared_runs.h"

namespace purlin::compared_runs {
namespace {

using testing::HasSubstr;

std::string FindingsOf(const ComparisonResult& result) {
  std::vector<Row> rows;
  AddComparisonFindings(result, {}, rows);
  std::string text;
  for (const Row& row : rows) StrAppend(&text, row[0].text(), ": ", row[1].text(), " ");
  return text;
}

TEST(ComparisonFindings, PartsAreNamedByTheirSign) {
  const auto parts = NamedParts({.launch_time_ns = -2, .launch_count_ns = -1, .overlap_ns = 3});
  EXPECT_THAT(parts, testing::IsSupersetOf({testing::Pair("faster launches", -2),
                                            testing::Pair("fewer launches", -1),
                                            testing::Pair("less overlap", 3)}));
  EXPECT_THAT(parts, testing::Not(testing::Contains(testing::Key("slower launches"))));
}

TEST(ComparisonFindings, EvidenceIsShownInItsUnits) {
  const ComparisonResult result = ComparedWithCounters();
  for (const char* words : {"scratch bytes 0 → 64", "vector registers 32 → 200", "per SIMD 8 → 2",
                            "L2 hit rate 90% → 50%"})
    EXPECT_THAT(DescribeEvidence(KernelNamed(Only(result), "flux"), 6), HasSubstr(words));
  EXPECT_THAT(FindingsOf(result), HasSubstr("the same work, done more slowly"));
  EXPECT_THAT(FindingsOf(result), HasSubstr("threshold alone"));
}

TEST(ComparisonFindings, SlowRanksAndBadBaselineRunsAreNamed) {
  RunMaker make;
  const std::vector<ComparedRun> baseline = make.Jobs({1, 1, 1, 1, 1, 1.6});
  const ComparisonResult result =
      Compared(baseline, make.Job(Solver(), {.special = {{2, Scaled(Solver(), 1.4)}}}));
  EXPECT_THAT(FindingsOf(result), HasSubstr("rank 2 on node1"));
  EXPECT_THAT(FindingsOf(result), HasSubstr("other runs: run5."));
  EXPECT_EQ(DescribeAttribution(KernelNamed(Only(result), "flux")), "slower only on rank 2");
}

TEST(ComparisonFindings, AChangeWithinWideNoiseIsNotCalledNone) {
  RunMaker make;
  const std::vector<ComparedRun> noisy = make.Jobs({1, 1.3, 1});
  EXPECT_THAT(FindingsOf(Compared(noisy, make.Job(Scaled(Solver(), 2)))),
              testing::StartsWith("Too noisy to tell"));
}

TEST(ComparisonFindings, ACheckOfWindowsSaysWhyItCannotJudge) {
  RunMaker make;
  const auto reason = [&](const Program& program, bool marked) {
    const ComparedRun first = make.Window(Solver(), {.marked = marked});
    return ReasonForOutcome(Checked({first}, make.Window(program, {.marked = marked})), {});
  };
  const Program solver = Solver();
  EXPECT_THAT(reason(Scaled(solver, 1.3), false), HasSubstr("add --windowed"));
  EXPECT_THAT(reason({{"other", 1e5}}, true), HasSubstr("no kernel in common"));
  EXPECT_THAT(reason(Joined({solver.begin(), solver.begin() + kNorm}, 1, solver), true),
              HasSubstr("how many iterations"));
}

}  // namespace
}  // namespace purlin::compared_runs
