// The verdict on waiting in collectives, from traces through the summary to the result.
#include <map>

#include "analysis/ranks/imbalance.h"
#include "tests/analysis/ranks/lockstep.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using enum JobImbalance::Verdict;
using enum JobWaiting::Lateness;

// 10 ms, if nobody is late.
void Layers(Lockstep& job) {
  for (int layer = 0; layer < 4; ++layer) {
    job.Compute(2400);
    job.AllReduce(job.all());
  }
}

std::map<int, StragglerCause> StragglersOf(const JobImbalance& found) {
  std::map<int, StragglerCause> causes;
  for (const RankVerdict& rank : found.ranks) {
    if (rank.straggles()) causes[rank.row->rank()] = rank.cause();
  }
  return causes;
}

class WaitingTest : public testing::Test {
 protected:
  struct Recording {
    int ranks = 4;
    int steps = 7;
    bool marked = true;
  };

  JobImbalance Judge(const Recording& recording, const Lockstep::Step& step) {
    job_ = Lockstep(recording.ranks).Run(step, recording.steps, recording.marked);
    return MeasureImbalance(job_, {});
  }

  // Two pipelines of four stages with unequal work. Stage s is ranks 2s and 2s + 1.
  JobImbalance JudgePipeline(const Lockstep::Ranks& copying) {
    return Judge({.ranks = 8}, [&](Lockstep& job, int) {
      job.Copy(4000, copying);
      for (int batch = 0; batch < 3; ++batch) {
        for (const int rank : job.all()) {
          for (int i = 0; i < std::max(4, 3 + rank / 2); ++i) job.Compute(500, {rank});
          if (rank < 6) job.Send(rank, rank + 2);
        }
      }
      for (int first = 0; first < 8; first += 2) job.AllReduce({first, first + 1});
      job.AllReduce(job.all());
    });
  }

 private:
  pb::SourceSummary::Job job_;
};

TEST_F(WaitingTest, APauseThatMovesCostsTimeAndBlamesNoRank) {
  for (const Recording& recording : {Recording{.ranks = 3}, {.ranks = 16}, {.marked = false}}) {
    const JobImbalance found = Judge(recording, [](Lockstep& job, int number) {
      job.Compute(1);
      job.Pause(number % 3, 2500);
      Layers(job);
    });
    EXPECT_EQ(found.verdict, kWaiting);
    EXPECT_EQ(found.waiting.lateness, kMovesByPeriod);
    EXPECT_NEAR(found.waiting.percent, 20, 2.5);
  }
}

TEST_F(WaitingTest, ARankThatIsSteadilyLateForNoOtherCauseIsAStraggler) {
  for (const bool marked : {true, false}) {
    const JobImbalance found = Judge({.marked = marked}, [](Lockstep& job, int) {
      job.Copy(2500, {2});
      Layers(job);
    });
    EXPECT_THAT(StragglersOf(found), ElementsAre(Pair(2, kLateArrival)));
    EXPECT_TRUE(found.waiting.matters);
    EXPECT_EQ(found.waiting.lateness, kSteady);
    EXPECT_NEAR(found.loss_share, 0.2, 0.025);
    for (const RankVerdict& rank : found.ranks)
      EXPECT_EQ(rank.row->waits().times_last(), rank.row->rank() == 2 ? 7 : 0);
  }
}

TEST_F(WaitingTest, OneStallMakesNoStraggler) {
  const JobImbalance found = Judge({}, [](Lockstep& job, int number) {
    job.Compute(1);
    job.Pause(1, number == 4 ? 20'000 : 0);
    Layers(job);
  });
  ASSERT_EQ(found.verdict, kWaiting);
  EXPECT_EQ(found.waiting.lateness, kNowAndThen);
  EXPECT_EQ(found.waiting.latest->rank(), 1);
}

TEST_F(WaitingTest, ARankThatPassesOnADelayIsNotLate) {
  const JobImbalance found = Judge({.ranks = 8}, [](Lockstep& job, int) {
    job.Copy(2500, {5});
    job.Compute(9800);
    job.AllReduce({0, 1, 2, 3});
    job.AllReduce({4, 5, 6, 7});
    for (int rank = 0; rank < 4; ++rank) job.AllReduce({rank, rank + 4});
  });
  EXPECT_THAT(StragglersOf(found), ElementsAre(Pair(5, kLateArrival)));
  EXPECT_EQ(found.waiting.lateness, kSteady);
  EXPECT_THAT(found.waiting.steady_ranks, ElementsAre(5));
  EXPECT_NEAR(found.waiting.percent, 20, 1);
}

TEST_F(WaitingTest, WaitingInOneOfSeveralGroupsIsSeen) {
  const JobImbalance found = Judge({.ranks = 6}, [](Lockstep& job, int number) {
    job.Compute(1);
    job.Pause(number % 2, 15'000);
    job.Compute(9900);
    for (int first = 0; first < 6; first += 2) job.AllReduce({first, first + 1});
  });
  EXPECT_TRUE(found.waiting.matters);
  EXPECT_EQ(found.waiting.lateness, kMovesByPeriod);
}

TEST_F(WaitingTest, AWaitBehindComputingCostsNothing) {
  const JobImbalance found = Judge({}, [](Lockstep& job, int) {
    job.Compute(2000, {0});
    job.AllReduce(job.all(), {.blocking = false});
    job.Compute(2000, {1, 2, 3});
    for (int i = 0; i < 3; ++i) job.Compute(2000);
    job.AllReduce(job.all(), {.blocking = false});
    job.Synchronize();
  });
  EXPECT_EQ(found.verdict, kBalanced);
  EXPECT_EQ(found.waiting.percent, 0);
}

TEST_F(WaitingTest, AHiddenWaitCostsTimeIfCollectivesQueueBehindIt) {
  const JobImbalance found = Judge({}, [](Lockstep& job, int number) {
    job.Compute(1);
    job.Pause(number % 4, 2000);
    for (int layer = 0; layer < 4; ++layer) {
      job.Compute(2000);
      job.AllReduce(job.all(), {.latency = 4000, .blocking = false});
    }
    job.Synchronize();
  });
  EXPECT_NEAR(found.waiting.percent, 10, 0.5);
}

TEST_F(WaitingTest, AGpuThatWaitsForItsHostLosesNothingInCollectives) {
  const JobImbalance found = Judge({.steps = 3}, [](Lockstep& job, int) {
    for (int layer = 0; layer < 8; ++layer) {
      std::map<int, int64_t> starts;
      for (const int rank : job.all()) {
        for (int launch = 0; launch < 40; ++launch) {
          job.Compute(5, {rank});
          job.Pause(rank, 20);
          if (launch == (rank == layer % 4 ? 20 : 10)) starts[rank] = job.free_at(rank);
        }
      }
      job.AllReduce(job.all(), {.blocking = false, .starts = starts});
    }
  });
  EXPECT_LT(found.waiting.percent, 1);
}

TEST_F(WaitingTest, TwoStepsWithAPauseEachBlameNoRank) {
  const JobImbalance found = Judge({.steps = 2}, [](Lockstep& job, int number) {
    job.Pause(number, 2500);
    Layers(job);
  });
  EXPECT_THAT(StragglersOf(found), IsEmpty());
}

TEST_F(WaitingTest, ProfilersThatStartAtDifferentTimesAreNoFault) {
  for (const bool marked : {true, false}) {
    const JobImbalance found = Judge({.marked = marked}, [](Lockstep& job, int number) {
      for (const int rank : {1, 2, 3}) job.Pause(rank, number == 0 ? 40'000 : 0);
      Layers(job);
    });
    EXPECT_EQ(found.verdict, kBalanced);
  }
}

TEST_F(WaitingTest, TheFirstToArriveIsNotBlamedOnItsNetwork) {
  const JobImbalance found = Judge({.steps = 1}, [](Lockstep& job, int) {
    for (const int rank : {0, 2, 3}) job.Pause(rank, 5000);
    Layers(job);
  });
  EXPECT_EQ(found.ranks[1].excess_percent[kNetwork], 0);
  EXPECT_THAT(StragglersOf(found), IsEmpty());
}

TEST_F(WaitingTest, StagesThatDifferAreNotStragglers) {
  const JobImbalance found = JudgePipeline({});
  EXPECT_EQ(found.verdict, kUneven);
  for (const RankVerdict& rank : found.ranks) EXPECT_EQ(rank.row->stage(), rank.row->rank() / 2);
  EXPECT_THAT(found.pipeline.busiest_ranks, ElementsAre(6, 7));
  EXPECT_NEAR(found.pipeline.excess_percent, 50, 0.5);
}

TEST_F(WaitingTest, ALateRankInAPipelineIsFoundAndItsLaterStagesAreNotBlamed) {
  EXPECT_THAT(StragglersOf(JudgePipeline({1})), ElementsAre(Pair(1, kLateArrival)));
}

TEST_F(WaitingTest, FillsFiledAsKernelsAreNotMoreWork) {
  const JobImbalance found = Judge({.marked = false}, [](Lockstep& job, int) {
    job.Copy(1500, {0, 1, 2}, CopyKind::kFill);
    job.Compute(1500, {3}, "__amd_rocclr_fillBufferAligned");
    Layers(job);
  });
  EXPECT_EQ(found.ranks[3].excess_percent[kMoreWork], 0);
  EXPECT_THAT(StragglersOf(found), IsEmpty());
}

TEST_F(WaitingTest, ARingIsNoPipeline) {
  const JobImbalance found = Judge({}, [](Lockstep& job, int) {
    job.Compute(2500, {2});
    Layers(job);
    for (const int rank : {0, 2, 1, 3}) job.Send(rank, (rank + 1) % 4);
  });
  EXPECT_EQ(found.pipeline.stages, 0);
  EXPECT_THAT(StragglersOf(found), ElementsAre(Pair(2, kMoreWork)));
}

TEST_F(WaitingTest, RanksThatSendToAllOthersAreNoPipeline) {
  const JobImbalance found = Judge({.ranks = 6, .steps = 2}, [](Lockstep& job, int) {
    Layers(job);
    for (const int sender : job.all()) {
      for (int receiver = sender + 1; receiver < 6; ++receiver) job.Send(sender, receiver);
    }
  });
  EXPECT_EQ(found.pipeline.stages, 0);
}

}  // namespace
}  // namespace purlin
