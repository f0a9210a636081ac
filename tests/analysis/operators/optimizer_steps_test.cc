#include "analysis/operators/optimizer_steps.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace purlin {
namespace {

using ::testing::ElementsAre;

// Call number N ends at 100 N. A capital letter is Adam and a small one SGD, on parameters of the
// letter's own shape. Z wraps an Adam, and | begins another recording.
OptimizerSteps StepsOfCalls(std::string_view calls) {
  Activity activity;
  activity.texts.Intern("");
  activity.first_spans = {0};
  const auto add = [&](SpanKind kind, std::string_view name, Interval time, char shape) {
    activity.spans.push_back({.kind = kind,
                              .name = activity.texts.Intern(name),
                              .thread = 1,
                              .start = time.start,
                              .end = time.end,
                              .dims = activity.texts.Intern(std::string(1, shape))});
  };
  int64_t end = 0;
  for (const char call : calls) {
    if (call == '|') {
      activity.first_spans.push_back(activity.spans.size());
      continue;
    }
    end += 100;
    add(SpanKind::kOperator, "aten::mm", {end - 90, end - 50}, static_cast<char>(end));
    if (call == 'Z') add(SpanKind::kRange, "Optimizer.step#Zero.step", {end - 30, end}, call);
    add(SpanKind::kRange, call < 'a' ? "Optimizer.step#Adam.step" : "Optimizer.step#SGD.step",
        {end - 20, call == 'Z' ? end - 5 : end}, call);
    add(SpanKind::kOperator, "aten::add_", {end - 15, end - 10}, call);
  }
  return OptimizerSteps::Of(activity);
}

std::vector<std::pair<int64_t, int64_t>> TurnsOf(std::string_view calls) {
  std::vector<std::pair<int64_t, int64_t>> turns;
  for (const Interval step : StepsOfCalls(calls).steps)
    turns.emplace_back(step.start / 100, step.end / 100);
  return turns;
}

using Turn = std::pair<int64_t, int64_t>;

TEST(OptimizerSteps, RunFromTheEndOfOneCallToTheEndOfTheNext) {
  EXPECT_THAT(TurnsOf("AAA"), ElementsAre(Turn(1, 2), Turn(2, 3)));
  EXPECT_THAT(TurnsOf("A"), ElementsAre());
  EXPECT_THAT(TurnsOf(""), ElementsAre());
}

TEST(OptimizerSteps, SeveralOptimisersMakeOneStep) {
  EXPECT_THAT(TurnsOf("AaAaAa"), ElementsAre(Turn(2, 4), Turn(4, 6)));
  EXPECT_THAT(TurnsOf("DGDGDG"), ElementsAre(Turn(2, 4), Turn(4, 6)));
  EXPECT_THAT(TurnsOf("DDGDDGDDG"), ElementsAre(Turn(3, 6), Turn(6, 9)));
  EXPECT_EQ(StepsOfCalls("GDGDG").calls_per_step, 2);
  EXPECT_THAT(TurnsOf("Aa"), ElementsAre());
}

TEST(OptimizerSteps, APartOfALongTurnIsNotTakenToRepeat) {
  for (const char* calls : {"GDDDDD", "DGDDDD", "DDGDDD", "DDDGDD", "DDDDGD", "DDDDDG", "ABCDAB"})
    EXPECT_FALSE(StepsOfCalls(calls).repeats) << calls;
  for (const char* calls : {"AAAAAA", "DGDGDG", "DDGDDG", "DDGDDDDDGDDDDDGDDD"})
    EXPECT_TRUE(StepsOfCalls(calls).repeats) << calls;
}

TEST(OptimizerSteps, TheFirstCallsMayDoOtherWork) {
  EXPECT_THAT(TurnsOf("XYDGDG"), ElementsAre(Turn(2, 4), Turn(4, 6)));
}

TEST(OptimizerSteps, WorkThatVariesIsStillOneOptimisers) {
  EXPECT_THAT(TurnsOf("ABCD"), ElementsAre(Turn(1, 2), Turn(2, 3), Turn(3, 4)));
}

TEST(OptimizerSteps, WithoutACycleTheRarestOptimiserEndsTheStep) {
  EXPECT_THAT(TurnsOf("aAaaAaaaaAaaaaaa"), ElementsAre(Turn(2, 5), Turn(5, 10)));
}

TEST(OptimizerSteps, AWrappedOptimiserCountsButEndsNoStep) {
  const OptimizerSteps found = StepsOfCalls("ZZZ");
  EXPECT_EQ(found.steps.size(), 2);
  EXPECT_EQ(found.calls, 6);
  EXPECT_EQ(found.calls_per_step, 2);
}

TEST(OptimizerSteps, NoStepSpansTwoRecordings) {
  EXPECT_THAT(TurnsOf("AA|AA"), ElementsAre(Turn(1, 2), Turn(3, 4)));
}

// Three steps of 100 launches, of which the last `cut` have no kernel.
int64_t AheadWith(int32_t cut, std::string_view call = "cudaLaunchKernel") {
  Activity activity;
  for (int32_t i = 0; i < 300; ++i) {
    activity.spans.push_back({.name = activity.texts.Intern(call), .start = i, .end = i + 1});
    if (i < 300 - cut) activity.events.Add({});
    if (i >= 300 - cut && cut < 300) activity.empty_launches.push_back({i, /*lost=*/false});
  }
  activity.empty_launches.push_back({0, /*lost=*/true});
  return StepsAheadOfGpu(activity, std::vector<Interval>{{0, 100}, {100, 200}, {200, 300}});
}

TEST(OptimizerSteps, ThoseWhoseKernelsHadNotEndedAreCounted) {
  EXPECT_EQ(AheadWith(0), 0);
  EXPECT_EQ(AheadWith(100), 1);
  EXPECT_EQ(AheadWith(101), 2);
  EXPECT_EQ(AheadWith(299), 3);
  EXPECT_EQ(AheadWith(300), 11);
  EXPECT_EQ(AheadWith(300, "cudaMalloc"), 0);
}

}  // namespace
}  // namespace purlin
