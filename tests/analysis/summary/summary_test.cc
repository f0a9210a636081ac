#include "analysis/summary/summary.h"

#include <random>

#include "base/strings.h"
#include "shard/keep_rank.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Totals {
  int64_t count = 0;
  int64_t time = 0;
  int64_t longest = 0;
  std::map<std::string, double> counters;
  bool operator==(const Totals&) const = default;
};
using TotalsByShape = std::map<std::pair<std::string, int64_t>, Totals>;

pb::SourceSummary::Job Summarized(const Workload& workload) {
  return SummarizeWorkload(workload)->jobs(0);
}

TotalsByShape TotalsOf(const pb::Summary& summary) {
  TotalsByShape all;
  for (const pb::KernelSummary& kernel : summary.kernels()) {
    for (const pb::ShapeSummary& shape : kernel.shapes()) {
      Totals& totals = all[{kernel.name(), shape.shape().grid()}];
      totals = {shape.count(), shape.total_ns(), shape.max_ns()};
      for (int i = 0; i < shape.counter_sums_size(); ++i) {
        if (shape.counter_launches(i) > 0) {
          totals.counters[summary.counter_names(i)] = shape.counter_sums(i);
        }
      }
    }
  }
  return all;
}

TEST(Summary, AgreesWithANaiveLoop) {
  std::mt19937 random(4);
  const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  for (int trial = 0; trial < 10; ++trial) {
    TotalsByShape expected;
    std::vector<RankShards> ranks;
    for (int rank = 0; rank < 5; ++rank) {
      const std::string counter = StrCat("C", below(4));
      std::vector<TestLaunch> launches;
      for (int64_t i = 1, count = 1 + below(60); i <= count; ++i) {
        const auto value = static_cast<double>(below(1000));
        const TestLaunch& launch = launches.emplace_back(
            TestLaunch{StrCat("k", below(6)), i * 1000, below(900), {{counter, value}}, below(3)});
        Totals& totals = expected[{launch.kernel, launch.grid}];
        ++totals.count;
        totals.time += launch.duration;
        totals.longest = std::max(totals.longest, launch.duration);
        totals.counters[counter] += value;
      }
      ranks.push_back(RankOf(rank, {PassShard(launches)}));
    }
    EXPECT_TRUE(TotalsOf(Summarized(WorkloadOf(ranks)).summary()) == expected) << trial;
  }
}

TEST(Summary, UnitesTimeWithinARankAndAddsItOverRanks) {
  const ShardRef trace = TraceShard({{"gemm", 100, 100}, {"ncclKernel", 150, 100}, {"k", 400, 10}});
  const pb::Timeline timeline =
      Summarized(WorkloadOf({RankOf(0, {trace}), RankOf(1, {trace})})).summary().timeline();
  EXPECT_EQ(timeline.elapsed_ns(), 2 * 310);
  EXPECT_EQ(timeline.busy_ns(), 2 * 160);
  EXPECT_EQ(timeline.exposed_communication_ns(), 2 * 50);
}

TEST(Summary, TheTimeBetweenTwoRecordingsIsNotIdle) {
  const Workload job = WorkloadOf({RankOf(
      0, {TraceShard({{"k", 100, 10}}, "a.json"), TraceShard({{"k", 9'000'000, 20}}, "b.json")})});
  EXPECT_EQ(Summarized(job).summary().timeline().elapsed_ns(), 30);
}

TEST(Summary, SaysWhichRanksAreMissing) {
  const ShardRef trace = TraceShard({{"k", 100, 10}});
  Workload job = WorkloadOf({RankOf(0, {trace}), RankOf(2, {trace})});
  EXPECT_THAT(WarningsOf(Summarized(job)),
              ElementsAre("rank 1 is missing, so the results cover 2 of at least 3 ranks"));
  job.jobs[0].expected_ranks = 6;
  EXPECT_THAT(WarningsOf(Summarized(job)),
              ElementsAre("ranks 1, 3-5 are missing, so the results cover 2 of 6 ranks"));

  EXPECT_THAT(KeepRank(1, job), FailsWith("has 0, 2"));
}

TEST(Summary, ChoosingOneRankLeavesNoneMissing) {
  const ShardRef trace = TraceShard({{"k", 100, 10}});
  Workload job = WorkloadOf({RankOf(0, {trace}), RankOf(2, {trace})});
  job.jobs[0].expected_ranks = 6;
  ASSERT_OK(KeepRank(2, job));
  EXPECT_EQ(Summarized(job).summary().ranks_size(), 1);
  EXPECT_THAT(WarningsOf(Summarized(job)), IsEmpty());
}

}  // namespace
}  // namespace purlin
