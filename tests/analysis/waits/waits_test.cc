#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/waits/rank_calls.h"
#include "analysis/waits/stages.h"

namespace purlin {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using enum Exchanges::Direction;

TEST(PipelineStagesTest, FollowsChainsPastAMissingRank) {
  EXPECT_THAT(PipelineStages({{0, {8, kSend, {2}}},
                              {1, {8, kSend, {3}}},
                              {2, {16, kReceive, {0, 4}}},
                              {4, {8, kReceive, {2}}},
                              {5, {8, kReceive, {3}}}}),
              ElementsAre(Pair(0, 0), Pair(1, 0), Pair(2, 1), Pair(4, 2), Pair(5, 2)));
}

TEST(PipelineStagesTest, TellsTwoStagesApartByWhoSendsFirst) {
  EXPECT_THAT(PipelineStages({{0, {8, kSend, {}}}, {1, {8, kReceive, {}}}}),
              ElementsAre(Pair(0, 0), Pair(1, 1)));
}

TEST(PipelineStagesTest, RanksThatReportToOneAreNoPipeline) {
  std::map<int, Exchanges> ranks = {{0, {7, kReceive, {}}}};
  for (int rank = 1; rank < 8; ++rank) ranks[rank] = {1, kSend, {}};
  EXPECT_THAT(PipelineStages(ranks), IsEmpty());
}

class RankCallsTest : public testing::Test {
 protected:
  RankCallsTest() { activity_.texts.Intern(""); }

  void Add(KernelWork work, int64_t start, int64_t end, int64_t stream) {
    GpuEvent& event = activity_.events.Add({});
    event.start = start;
    event.end = end;
    event.stream = stream;
    event.work = work;
    event.name = activity_.texts.Intern(work == KernelWork::kCompute ? "gemm" : "ncclAllReduce");
  }

  void AddDescribed(std::string_view name, int64_t elements, int64_t peer = kNullInt) {
    const int64_t start = 10 * std::ssize(activity_.events);
    Add(KernelWork::kCommunication, start, start + 5, 1);
    activity_.events.records().back().collective =
        static_cast<int32_t>(activity_.collectives.size());
    activity_.collectives.push_back(
        {.name = activity_.texts.Intern(name), .elements_in = elements, .peer = peer});
  }

  RankCalls AllCalls(size_t ranks) const {
    JobShards job;
    job.ranks.resize(ranks);
    return RankCalls::Of(RecordedCalls::Of(job, Rank(), activity_, RankSteps(),
                                           activity_.events[activity_.events.size() - 1].end),
                         ranks);
  }
  RankCalls::Gpu Calls(size_t ranks) const { return AllCalls(ranks).gpus[0]; }

 private:
  Activity activity_;
};

TEST_F(RankCallsTest, CountsExposedTimeOnceWhereCallsOverlap) {
  Add(KernelWork::kCommunication, 0, 100, 1);
  Add(KernelWork::kCompute, 10, 30, 0);
  Add(KernelWork::kCommunication, 50, 70, 2);
  const std::vector<CollectiveSequence> sequences = Calls(2).collectives.sequences;
  ASSERT_EQ(sequences.size(), 2);
  EXPECT_EQ(sequences[0].calls[0].exposed_ns, 50);
  EXPECT_EQ(sequences[1].calls[0].exposed_ns, 20);
}

TEST_F(RankCallsTest, KeepsOnlyTheLatestCallsOfAHugeJob) {
  for (int64_t i = 0; i < 1024; ++i) Add(KernelWork::kCommunication, 10 * i + 5, 10 * i + 10, 1);
  EXPECT_FALSE(Calls(8).waits.truncated());
  const RankCalls::Gpu gpu = Calls(10'000);
  EXPECT_TRUE(gpu.waits.truncated());
  ASSERT_EQ(gpu.collectives.sequences[0].calls.size(), 256);
  EXPECT_EQ(gpu.collectives.sequences[0].calls.back().end, 10'240);
  EXPECT_EQ(gpu.waits.judged_ns(), 2560);
}

TEST_F(RankCallsTest, KeepsOnlyEnoughPeersToRuleOutAChain) {
  for (int peer = 1; peer < 100; ++peer) AddDescribed("send", 64, peer);
  const Exchanges exchanges = AllCalls(100).exchanges;
  EXPECT_EQ(exchanges.count, 99);
  EXPECT_EQ(exchanges.peers.size(), kMaxPeersInChain + 1);
}

TEST_F(RankCallsTest, KeepsOnlyTheSizesThatMembersMustAgreeOn) {
  for (const char* name : {"all_to_all", "allreduce"}) {
    for (int elements = 1; elements <= 10; ++elements) AddDescribed(name, elements);
  }
  const std::vector<CollectiveKind> kinds = Calls(2).collectives.kinds;
  EXPECT_EQ(std::set(kinds.begin(), kinds.end()).size(), 11);
}

}  // namespace
}  // namespace purlin
