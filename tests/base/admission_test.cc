#include "base/admission.h"

#include "base/queue_ticket.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using HeldPlace = std::unique_ptr<Admission::Place>;

HeldPlace Joined(Admission& admission, const std::string& team, int64_t bytes,
                 Lane lane = Lane::kScan, const std::string& key = "") {
  return admission.Join(team, {lane, bytes}, key).value();
}

TEST(Admission, TheTeamWithFewestRunningIsNext) {
  Admission admission({.memory_bytes = 80, .max_running = 9});
  HeldPlace a1 = Joined(admission, "a", 20);
  HeldPlace a2 = Joined(admission, "a", 20);
  HeldPlace b1 = Joined(admission, "b", 30);
  const HeldPlace a3 = Joined(admission, "a", 20);
  const HeldPlace c1 = Joined(admission, "c", 20);
  EXPECT_TRUE(a2->runs() && b1->runs() && a3->waits() && c1->waits());
  a1 = nullptr;
  EXPECT_TRUE(c1->runs() && a3->waits());
  b1 = nullptr;
  EXPECT_TRUE(a3->runs());
  EXPECT_EQ(admission.counts().reserved_bytes, 60);
}

TEST(Admission, ATeamLeavesRoomForOthersAndLargeScansForSmallOnes) {
  Admission admission({.memory_bytes = 80, .max_running = 9});
  const HeldPlace first = Joined(admission, "a", 30);
  EXPECT_TRUE(Joined(admission, "a", 30)->waits());
  const HeldPlace other = Joined(admission, "b", 40);
  EXPECT_TRUE(other->runs());
  EXPECT_TRUE(Joined(admission, "c", 5)->waits());
  const HeldPlace small = Joined(admission, "a", 5, Lane::kSmallScan);
  EXPECT_TRUE(small->runs());
  EXPECT_TRUE(Joined(admission, "c", 5, Lane::kSmallScan)->runs());
  EXPECT_TRUE(Joined(admission, "c", 6, Lane::kSmallScan)->waits());
}

TEST(Admission, AScanBeyondTheBudgetIsNotPassedAndRunsAlone) {
  Admission admission({.memory_bytes = 80});
  HeldPlace first = Joined(admission, "a", 10);
  HeldPlace huge = Joined(admission, "b", 1000);
  const HeldPlace later = Joined(admission, "c", 10);
  EXPECT_TRUE(huge->waits() && later->waits());
  EXPECT_EQ(admission.TryEnter("d", {Lane::kPeerRanges, 1}), nullptr);
  first = nullptr;
  EXPECT_TRUE(huge->runs() && later->waits());
  huge = nullptr;
  EXPECT_TRUE(later->runs());
}

TEST(Admission, MemoryBeyondTheEstimatesCounts) {
  int64_t resident = 500;
  Admission admission({.memory_bytes = 80, .resident_bytes = [&] { return resident; }});
  HeldPlace first = Joined(admission, "a", 10);
  EXPECT_TRUE(Joined(admission, "b", 10)->runs());
  resident += 75;
  const HeldPlace second = Joined(admission, "b", 10);
  EXPECT_TRUE(second->waits());
  first = nullptr;
  EXPECT_TRUE(second->runs());
}

TEST(Admission, WhatAnotherServerWaitsForDoesNotQueueBehindComparisons) {
  constexpr int64_t kBytes = 32 << 20;
  Admission admission({.memory_bytes = 8 * kBytes, .max_running = 1});
  const HeldPlace comparison = Joined(admission, "", 7 * kBytes, Lane::kComparison);
  QueryControl query;
  QueueTicket ordinary(query, &admission);
  EXPECT_FALSE(ordinary.Hold(kBytes).ok());
  EXPECT_TRUE(ordinary.must_wait());
  QueueTicket summary(query, &admission);
  summary.HoldAsSmallScan();
  EXPECT_TRUE(summary.Hold(kBytes).ok());
  EXPECT_EQ(admission.counts().reserved_bytes, 9 * kBytes);
}

TEST(Admission, EachTeamsQueueIsBounded) {
  Admission admission({.max_running = 1, .max_waiting = 1});
  const HeldPlace running = Joined(admission, "a", 1);
  const HeldPlace waiting = Joined(admission, "a", 1, Lane::kScan, "key");
  EXPECT_TRUE(absl::IsResourceExhausted(admission.Join("a", {Lane::kScan, 1}).status()));
  EXPECT_TRUE(Joined(admission, "b", 1)->runs());
  admission.Dismiss("key");
  EXPECT_FALSE(waiting->waits() || waiting->runs());
  const LaneCounts counts = admission.counts().teams["a"][static_cast<size_t>(Lane::kScan)];
  EXPECT_THAT((std::array{counts.running, counts.waiting, counts.waits, counts.refused}),
              testing::ElementsAre(1, 0, 1, 1));
}

}  // namespace
}  // namespace purlin
