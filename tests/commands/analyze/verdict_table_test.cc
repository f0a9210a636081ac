// The sentences of a verdict carry its figures.
#include "commands/analyze/tables.h"
#include "tests/support/counter_workloads.h"
#include "tests/support/testing.h"

namespace purlin::counter_workloads {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

// By topic.
Texts SentencesOf(const std::vector<TestLaunch>& launches, const Texts& system = {}) {
  const auto metrics =
      MetricsOf({CountedRank(0, launches, system)}, {.counters = {.blocks = {"2"}}});
  Report report;
  Texts sentences;
  for (const Row& row : AddVerdictTable(*metrics, report).rows)
    sentences[row[0].text()] = row[1].text();
  return sentences;
}

TEST(VerdictTable, NamesEachLimitWithItsShareOfTheTime) {
  Texts verdict = SentencesOf({BusyLaunch("a", 3, {.l2 = 0.7, .vector = 0.95}),
                               BusyLaunch("b", 2, {.l2 = 0.7, .matrix = 0.95})});
  EXPECT_THAT(verdict["Bottleneck"],
              ContainsRegex("^The limit is vector ALUs.* 60% .*matrix cores 40%"));
  EXPECT_THAT(verdict["Bottleneck"] + verdict["Next"], Not(HasSubstr("L2")));
  EXPECT_THAT(verdict["Evidence"], HasSubstr("vector ALUs 95%, L2 bandwidth"));
}

TEST(VerdictTable, SaysWhatLimitsOneKernel) {
  for (const auto& [busy, sentence] : std::vector<std::pair<Busy, std::string>>{
           {{.memory = 0.8}, "^The limit is memory bandwidth, at 80%"},
           {{.memory = 2}, "^Unclear.* 200%"},
           {{.more = {{"SQ_WAIT_ANY", 200}, {"SQ_WAVE_CYCLES", 100}}}, "^Unclear.* 200%"},
           {{.more = {{"SQ_BUSY_CU_CYCLES", kCuCycles / 10}}}, "^Too little work.* 10"},
           {{.vector = 0.9, .more = {{"SQ_INSTS_VALU_FMA_F16", 0.9 * kCuCycles}}},
            "matrix cores unused"}}) {
    EXPECT_THAT(SentencesOf({BusyLaunch("k", 1, busy)})["Bottleneck"], ContainsRegex(sentence));
  }
  EXPECT_THAT(SentencesOf({BusyLaunch("k", 1, {.vector = 0.45})},
                          {{"cu_per_gpu", "152"}, {"compute_partition", "SPX"}})["Bottleneck"],
              ContainsRegex("^Unclear.* 152 compute units"));
}

}  // namespace
}  // namespace purlin::counter_workloads
