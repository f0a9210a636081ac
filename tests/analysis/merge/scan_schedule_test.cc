#include "analysis/merge/scan_schedule.h"

#include "shard/rank_ranges.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::chrono::microseconds kCheapPiece(10);
constexpr std::chrono::hours kCostlyPiece(1);

size_t WorkOnePiece(ScanSchedule& schedule, ScanSchedule::Clock::duration time) {
  const size_t piece = schedule.TakeHere().value_or(SIZE_MAX);
  schedule.FinishHere(piece, ReducedPiece(), time);
  while (schedule.TakeNextResult()) {
  }
  return piece;
}

TEST(ScanSchedule, APeerTakesTwoRangesOfCheapRanksButFewCostlyOnes) {
  ScanSchedule cheap(1000, 1, 2);
  WorkOnePiece(cheap, kCheapPiece);
  EXPECT_EQ(std::ssize(cheap.TakeRange(0, 1)), kRanksPerRange);
  EXPECT_EQ(std::ssize(cheap.TakeRange(0, 1)), kRanksPerRange);
  EXPECT_THAT(cheap.TakeRange(0, 1), IsEmpty());

  ScanSchedule costly(1000, 1, 2);
  WorkOnePiece(costly, kCostlyPiece);
  EXPECT_THAT(costly.TakeRange(0, 3), ElementsAre(1, 2, 3));
}

TEST(ScanSchedule, AFewLargeRanksGoToAsManyWorkers) {
  ScanSchedule schedule(4, 3, 2);
  ASSERT_EQ(schedule.TakeHere(), 0U);
  for (size_t peer = 0; peer < 3; ++peer) {
    EXPECT_THAT(schedule.TakeRange(peer, 8), ElementsAre(peer + 1));
    EXPECT_THAT(schedule.TakeRange(peer, 8), IsEmpty());
  }
}

TEST(ScanSchedule, TheRanksOfASilentPeerGoElsewhere) {
  ScanSchedule schedule(1000, 2, 2);
  WorkOnePiece(schedule, kCheapPiece);
  const std::vector<size_t> stalled = schedule.TakeRange(0, 1);
  // This worker runs ahead only so far, and then takes back what it waits for.
  int ahead = 0;
  for (; WorkOnePiece(schedule, kCheapPiece) != SIZE_MAX; ++ahead) ASSERT_LT(ahead, 100);
  std::optional<size_t> piece;
  while (!(piece = schedule.TakeHere())) schedule.AwaitWork();
  EXPECT_EQ(piece, stalled[0]);
  EXPECT_EQ(schedule.TakeRange(1, 1).at(0), stalled[1]);

  // Its late results still count, once.
  schedule.FinishAway(0, stalled[0], ReducedPiece(), 1);
  EXPECT_EQ(schedule.TakeNextResult().value().first, stalled[0]);
  schedule.FinishHere(stalled[0], DataLoss("too late to matter"), kCheapPiece);
  EXPECT_FALSE(schedule.TakeNextResult());
  EXPECT_FALSE(schedule.done());
}

TEST(ScanSchedule, PeersGetNoMoreWhileTheirResultsFillTheMemory) {
  ScanSchedule schedule(1000, 1, 2);
  ASSERT_EQ(schedule.TakeHere(), 0U);
  ASSERT_THAT(schedule.TakeRange(0, 2), ElementsAre(1, 2));
  schedule.FinishAway(0, 1, ReducedPiece(), size_t{1} << 30);
  EXPECT_THAT(schedule.TakeRange(0, 2), IsEmpty());
  schedule.FinishHere(0, ReducedPiece(), kCostlyPiece);
  EXPECT_TRUE(schedule.TakeNextResult() && schedule.TakeNextResult());
  EXPECT_THAT(schedule.TakeRange(0, 2), ElementsAre(3, 4));
}

}  // namespace
}  // namespace purlin
