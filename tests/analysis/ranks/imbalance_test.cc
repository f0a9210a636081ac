#include "analysis/ranks/imbalance.h"

#include <vector>

#include "tests/support/solver_job.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;

class ImbalanceTest : public testing::Test {
 protected:
  JobImbalance Measure(const std::vector<SolverKernels>& ranks,
                       const ImbalanceOptions& options = {}) {
    *job_.mutable_summary() = SummaryOfRanks(ranks);
    return MeasureImbalance(job_, options);
  }

 private:
  pb::SourceSummary::Job job_;
};

TEST_F(ImbalanceTest, RanksAreComparedOnlyWithThoseThatDoTheSameWork) {
  const SolverKernels stage = {{"decoder", 2'000'000}, Solver()[4]};
  const JobImbalance found = Measure({Solver(),
                                      Solver(),
                                      Solver(),
                                      Solver(),
                                      stage,
                                      stage,
                                      stage,
                                      AllSlowed(stage, 1.1),
                                      {{"writer", 9e6}}});
  EXPECT_EQ(found.stragglers, 1);
  EXPECT_THAT(found.by_cause[kSlowerHardware].ranks, ElementsAre(7));
  EXPECT_THAT(found.ranks[8].slowdown_percent, testing::IsNan());
  EXPECT_THAT(found.unjudged_ranks, ElementsAre(8));
}

TEST_F(ImbalanceTest, AHealthyJobHasNoStragglers) {
  EXPECT_EQ(Measure(std::vector(64, Solver())).verdict, JobImbalance::Verdict::kBalanced);
  std::vector<SolverKernels> varied;
  for (const double factor : {0.975, 0.98, 1.02, 1.035})
    varied.push_back(AllSlowed(Solver(), factor));
  EXPECT_EQ(Measure(varied).verdict, JobImbalance::Verdict::kBalanced);
}

TEST_F(ImbalanceTest, TwoRanksAreEnoughAndOneIsNot) {
  const JobImbalance found =
      Measure({Solver(), AllSlowed(Solver(), 1.08)}, {.allocated_gpu_hours = 50});
  EXPECT_EQ(found.stragglers, 1);
  EXPECT_THAT(found.by_cause[kSlowerHardware].ranks, ElementsAre(1));
  EXPECT_NEAR(found.loss_share, 0.08 * 854 / (1.08 * 854 + 18), 0.01);
  EXPECT_EQ(found.gpu_hours, 50);
  EXPECT_EQ(Measure({Solver()}).verdict, JobImbalance::Verdict::kNoPeers);
}

TEST_F(ImbalanceTest, OneSlowNodeOfTwoIsFound) {
  for (const auto& [count, factor] : {std::pair(16, 2.0), {16, 1.3}, {4, 1.09}}) {
    std::vector ranks(count, Solver());
    std::vector<int64_t> slow;
    for (int rank = count / 2; rank < count; ++rank)
      ranks[slow.emplace_back(rank)] = AllSlowed(Solver(), factor);
    const JobImbalance found = Measure(ranks);
    EXPECT_EQ(found.stragglers, count / 2);
    EXPECT_THAT(found.by_cause[kSlowerHardware].ranks, ElementsAreArray(slow));
  }
}

}  // namespace
}  // namespace purlin
