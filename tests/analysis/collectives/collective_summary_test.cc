#include "analysis/collectives/collective_summary.h"

#include <cmath>
#include <cstdlib>
#include <functional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/testing.h"

namespace purlin {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Each rank has a clock of its own.
void AddCollectiveCall(RankCollectives& rank, const std::string& name, int64_t elements,
                       int64_t end_us, int64_t length_us) {
  const int64_t end = 1000 * (end_us + int64_t{10'000'000} * rank.rank * rank.rank);
  rank.sequences[0].calls.push_back({.kind = static_cast<uint32_t>(rank.kinds.size()),
                                     .start = end - 1000 * length_us,
                                     .end = end});
  rank.kinds.push_back({"0", "[0, 1, 2, 3]", name, "Float", 4, elements, elements});
}

CollectiveSummary SummaryOfFourRanks(const std::function<void(RankCollectives&)>& fill) {
  CollectiveMatcher matcher;
  for (int number = 0; number < 4; ++number) {
    RankCollectives rank = {.rank = number, .sequences = {{"group 0"}}};
    fill(rank);
    EXPECT_OK(matcher.Add(rank));
  }
  return SummarizeCollectives(std::move(matcher).Finish().value()).value();
}

// Rank 2 is always last. The others wait 10 us for each rank that they are away from it.
void AddAllReduces(RankCollectives& rank, int first = 0, int end = 5) {
  const std::vector<int64_t> ends = {2000, 3100, 4500, 7000, 7900};
  for (int i = first; i < end; ++i) {
    AddCollectiveCall(rank, "allreduce", 1'000'000, ends[i],
                      100 + i + 10 * std::abs(rank.rank - 2));
  }
}

// The members, and the latency in microseconds, of each collective.
using Outcome = std::pair<int, int64_t>;
std::vector<Outcome> OutcomesOf(const CollectiveSummary& summary) {
  std::vector<Outcome> outcomes;
  EXPECT_OK(summary.each_collective([&](const CollectiveTimes& times) {
    outcomes.emplace_back(times.collective.members, times.collective.shortest / 1000);
    return true;
  }));
  return outcomes;
}

TEST(CollectiveSummary, HasLatencyBandwidthAndWaitingWhateverTheClocksSay) {
  const CollectiveSummary summary = SummaryOfFourRanks([](auto& rank) { AddAllReduces(rank); });
  ASSERT_EQ(summary.costs.size(), 1U);
  const CollectiveCost& cost = summary.costs[0];
  EXPECT_EQ(cost.latency_ns.median, 102'000);
  EXPECT_EQ(cost.skew_ns.mean, 20'000);
  EXPECT_EQ(cost.wait_ns.mean, 10'000);
  EXPECT_DOUBLE_EQ(cost.algorithm_gbps.max, 40);
  EXPECT_DOUBLE_EQ(cost.bus_gbps.max, 60);
  EXPECT_DOUBLE_EQ(cost.bus_gbps_at_mean_latency, 6e6 / 102'000);
  EXPECT_THAT(
      summary.waits,
      ElementsAre(FieldsAre(2, 5, 0, 510'000, 5, 0), FieldsAre(1, 5, 50'000, 560'000, 0, 0),
                  FieldsAre(3, 5, 50'000, 560'000, 0, 0), FieldsAre(0, 5, 100'000, 610'000, 0, 5)));
  ASSERT_EQ(summary.kernels.size(), 1U);
  EXPECT_EQ(summary.kernels[0].duration_ns.total, 2'240'000);

  std::vector<double> waits;
  EXPECT_OK(summary.each_part([&](const MemberTimes& times) {
    waits.push_back(times.wait_ns);
    return waits.size() < 2;
  }));
  EXPECT_THAT(waits, ElementsAre(20'000, 20'000));
}

TEST(CollectiveSummary, ARankThatLacksItsFirstOrLastCallsStillLinesUp) {
  for (const int short_rank : {0, 3}) {
    for (const int first : {0, 2}) {
      const CollectiveSummary summary = SummaryOfFourRanks([&](auto& rank) {
        rank.rank == short_rank ? AddAllReduces(rank, first, first + 3) : AddAllReduces(rank);
      });
      std::vector<Outcome> expected;
      expected.reserve(5);
      for (int i = 0; i < 5; ++i)
        expected.emplace_back(i >= first && i < first + 3 ? 4 : 3, 100 + i);
      EXPECT_EQ(OutcomesOf(summary), expected);
      EXPECT_THAT(summary.waits,
                  testing::Contains(FieldsAre(short_rank, 3, 30'000 * std::abs(short_rank - 2),
                                              testing::_, 0, testing::_)));
      EXPECT_THAT(summary.matched->warnings, ElementsAre(HasSubstr("from 3 to 5 calls")));
    }
  }
}

TEST(CollectiveSummary, RanksThatLackOppositeEndsLineUpToo) {
  for (const int first_of_lower_ranks : {0, 1}) {
    const CollectiveSummary summary = SummaryOfFourRanks([&](auto& rank) {
      const int first = rank.rank < 2 ? first_of_lower_ranks : 1 - first_of_lower_ranks;
      AddAllReduces(rank, first, first + 4);
    });
    EXPECT_THAT(OutcomesOf(summary), ElementsAre(testing::Key(2), Outcome(4, 101), Outcome(4, 102),
                                                 Outcome(4, 103), testing::Key(2)));
    EXPECT_THAT(summary.matched->warnings, ElementsAre(HasSubstr("begin at different calls")));
  }
}

TEST(CollectiveSummary, OneOddGapDoesNotMoveStepsThatRepeat) {
  const CollectiveSummary summary = SummaryOfFourRanks([](auto& rank) {
    for (int step = 0; step < 8; ++step) {
      AddCollectiveCall(rank, "broadcast", 8,
                        2000 + 1000 * step + (step == 0 ? 300 * rank.rank : 0), 50);
    }
  });
  EXPECT_EQ(OutcomesOf(summary), std::vector(8, Outcome(4, 50)));
  EXPECT_THAT(summary.matched->warnings, IsEmpty());
}

TEST(CollectiveSummary, EndsThatScatterDoNotMoveStepsThatRepeat) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    std::mt19937 random(seed);
    std::normal_distribution<double> noise(0, 30);
    const CollectiveSummary summary = SummaryOfFourRanks([&](auto& rank) {
      for (int step = 1; step < 7; ++step) {
        AddCollectiveCall(rank, "allreduce", 8, std::llround(20'000 * step + noise(random)), 2000);
      }
    });
    EXPECT_EQ(OutcomesOf(summary), std::vector(6, Outcome(4, 2000))) << seed;
    EXPECT_THAT(summary.matched->warnings, IsEmpty()) << seed;
  }
}

TEST(CollectiveSummary, OnlySomeCollectivesMayDifferInSize) {
  for (const std::string name : {"allreduce", "all_to_allv"}) {
    const CollectiveSummary summary = SummaryOfFourRanks(
        [&](auto& rank) { AddCollectiveCall(rank, name, rank.rank == 3 ? 9 : 8, 2000, 50); });
    const bool may_differ = name == "all_to_allv";
    EXPECT_THAT(OutcomesOf(summary), ElementsAre(Outcome(may_differ ? 4 : 3, 50)));
    EXPECT_EQ(summary.matched->warnings.size(), may_differ ? 0U : 1U);
  }
}

TEST(CollectiveSummary, CallsThatDisagreeAreLeftOutWithAWarning) {
  const CollectiveSummary summary = SummaryOfFourRanks([](auto& rank) {
    AddCollectiveCall(rank, rank.rank == 3 ? "broadcast" : "allreduce", 8, 2000, 50 - rank.rank);
  });
  EXPECT_THAT(OutcomesOf(summary), ElementsAre(Outcome(3, 48)));
  EXPECT_THAT(summary.matched->warnings, ElementsAre(HasSubstr("disagree")));
}

}  // namespace
}  // namespace purlin
