#include "analysis/diagnose/diagnosis.h"

#include <cmath>
#include <cstdint>
#include <numeric>
#include <string_view>
#include <vector>

#include "analysis/diagnose/diagnosed_trace.h"
#include "analysis/forecast/forecast.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"
#include "tests/support/timed_rank.h"

namespace purlin {
namespace {

constexpr std::string_view kAllReduce = "ncclDevKernel_AllReduce_Sum_f32_RING_LL";

Diagnosis DiagnosisOf(const std::vector<RankShards>& ranks, const DiagnosisOptions& options = {}) {
  Diagnostics diagnostics;
  return Diagnose(WorkloadOf(ranks), options, diagnostics).value().at(0);
}

double StepAfter(const RankShards& rank, const ForecastOptions& options) {
  Diagnostics diagnostics;
  return ForecastWorkload(WorkloadOf({rank}), options, diagnostics).value().step.forecast_ns;
}

TEST(Diagnosis, ABusyGpuIsHealthy) {
  const Diagnosis found =
      DiagnosisOf({TimedRank().Launch(0, "a", 5, 5000).Launch(10, "b", 5001, 10'000).As(0)});
  EXPECT_EQ(found.verdict, Diagnosis::Verdict::kHealthy);
  EXPECT_TRUE(found.findings.empty());
  EXPECT_TRUE(found.gaps.no_steps);
  EXPECT_DOUBLE_EQ(found.step_ns, 10e6);
  EXPECT_DOUBLE_EQ(found.CriticalNs(TimeKind::kKernel), 9994e3);
  EXPECT_DOUBLE_EQ(std::accumulate(found.critical_ns.begin(), found.critical_ns.end(), 0.0), 10e6);
}

TEST(Diagnosis, HostCodeIsWorthOnlyWhatTheGpuDoesNotHide) {
  const Diagnosis found = DiagnosisOf({TimedRank()
                                           .Launch(0, "a", 5, 3000)
                                           .Range("write_checkpoint", 10, 8000)
                                           .Launch(8000, "b", 8005, 10'000)
                                           .As(0)});
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_EQ(found.findings[0].cause, StepCause::kHost);
  EXPECT_EQ(found.findings[0].subjects[0].name, "write_checkpoint");
  EXPECT_NEAR(found.findings[0].gain_ns, 5e6, 1e4);
}

TEST(Diagnosis, StagingBeforeABlockingCopyIsNotWaitingForTheGpu) {
  const Diagnosis found = DiagnosisOf({TimedRank()
                                           .Launch(0, "a", 5, 100)
                                           .Call("hipMemcpyWithStream", 200, 9205)
                                           .Kernel("CopyHostToDevice", 6200, 9200)
                                           .Range("prepare", 9210, 29'000)
                                           .Launch(29'000, "b", 29'005, 30'000)
                                           .As(0)});
  ASSERT_GE(found.findings.size(), 3);
  EXPECT_EQ(found.findings[1].subjects[0].name, "slow calls of hipMemcpyWithStream");
  EXPECT_NEAR(found.findings[1].gain_ns, 6e6, 2e4);
  const auto sync = std::ranges::find(found.findings, StepCause::kSync, &StepFinding::cause);
  ASSERT_NE(sync, found.findings.end());
  EXPECT_NEAR(sync->gain_ns, 3e6, 2e4);
}

TEST(Diagnosis, WaitingForASlowRankIsNotCommunicationWhateverTheClocksSay) {
  const auto rank = [](int number, int64_t kernel_end, int64_t clock) {
    return TimedRank(clock)
        .Launch(0, "a", 5, kernel_end)
        .Launch(10, kAllReduce, kernel_end + 1, 10'050)
        .As(number);
  };
  const Diagnosis found =
      DiagnosisOf({rank(0, 6000, 1000), rank(1, 10'000, 900'000), rank(2, 6000, 50)});
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_EQ(found.findings[0].cause, StepCause::kStraggler);
  EXPECT_EQ(found.findings[0].ranks, std::vector<int64_t>{1});
  EXPECT_NEAR(found.findings[0].gain_ns, 4e6, 1e4);
  EXPECT_NEAR(found.CriticalNs(TimeKind::kTransfer), 49e3, 1);
}

TEST(Diagnosis, IdleTimeWithoutHostCallsHasNoCause) {
  const Diagnosis found = DiagnosisOf({RankOf(
      0, {TraceShard({{"a", 1000, 1'000'000}, {"b", 9'001'000, 1'000'000}}, "trace.csv")})});
  EXPECT_EQ(found.verdict, Diagnosis::Verdict::kInconclusive);
  EXPECT_TRUE(found.gaps.no_calls);
  EXPECT_TRUE(found.findings.empty());
  EXPECT_DOUBLE_EQ(found.CriticalNs(TimeKind::kUnexplained), 8e6);
}

TEST(Diagnosis, WorkFromBeforeTheRecordingIsNotPartOfTheStep) {
  const Diagnosis found = DiagnosisOf({TimedRank().Launch(0, "a", 50'000, 60'000).As(0)});
  EXPECT_DOUBLE_EQ(found.step_ns, 10e6);
}

TEST(Diagnosis, StretchesWithoutANameAreOneFinding) {
  const Diagnosis found = DiagnosisOf({TimedRank()
                                           .Launch(0, "a", 5, 1000)
                                           .Launch(4000, "b", 4005, 5000)
                                           .Call("hipExtLaunchKernel", 9000, 9001)
                                           .Kernel("c", 9005, 10'000)
                                           .As(0)});
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_EQ(found.findings[0].subjects.size(), 2);
  EXPECT_NEAR(found.findings[0].gain_ns, 7e6, 3e4);
}

TEST(Diagnosis, ALaunchThatLoadsCodeIsNoCaseForGraphs) {
  const Diagnosis found = DiagnosisOf({TimedRank()
                                           .Launch(0, "a", 5, 100)
                                           .Call("hipLaunchKernel", 10, 9000)
                                           .Kernel("b", 9005, 10'000)
                                           .As(0)});
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_EQ(found.findings[0].cause, StepCause::kHost);
  EXPECT_EQ(found.findings[0].subjects[0].name, "slow calls of hipLaunchKernel");
}

TEST(Diagnosis, ARankThatLaunchesMoreIsAStraggler) {
  const auto rank = [](int number, int64_t kernels) {
    TimedRank timed;
    for (int64_t i = 0; i < kernels; ++i) timed.Launch(2 * i, "a", 5 + 2000 * i, 2004 + 2000 * i);
    return timed.Launch(20, kAllReduce, 5 + 2000 * kernels, 10'050).As(number);
  };
  const Diagnosis found = DiagnosisOf({rank(0, 3), rank(1, 3), rank(2, 5)});
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_EQ(found.findings[0].ranks, std::vector<int64_t>{2});
  EXPECT_NEAR(found.findings[0].gain_ns, 4e6, 2e4);
}

TEST(Diagnosis, MpiTiesTheRanksOfASolver) {
  const auto rank = [](int number, int64_t solve_us, int64_t clock) {
    TimedRank timed(clock);
    for (int64_t at = 0; at < 30'000; at += 10'000) {
      timed.Range("timestep", at, at + 10'000)
          .Launch(at + 1, "solve", at + 5, at + solve_us)
          .Call("hipDeviceSynchronize", at + 5, at + solve_us + 5)
          .Range("MPI_Allreduce", at + solve_us + 10, at + 9990);
    }
    return timed.As(number);
  };
  const Diagnosis found =
      DiagnosisOf({rank(0, 6000, 1000), rank(1, 9000, 700'000), rank(2, 6000, 50)},
                  {.step_ranges = {"timestep"}});
  EXPECT_EQ(found.steps, 3);
  EXPECT_FALSE(found.gaps.untied_ranks);
  ASSERT_FALSE(found.findings.empty());
  EXPECT_EQ(found.findings[0].ranks, std::vector<int64_t>{1});
  EXPECT_NEAR(found.findings[0].gain_ns, 3e6, 2e4);
  EXPECT_NEAR(found.cause_gain_ns[static_cast<size_t>(StepCause::kCommunication)], 0.98e6, 2e4);
}

TEST(Diagnosis, WaitingForGlooIsBlamedOnTheRankWithTheSlowLoader) {
  const auto rank = [](int number, int64_t loaded) {
    TimedRank timed;
    for (int64_t at = 0; at < 200'000; at += 50'000) {
      timed.OnThread(1)
          .Range("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", at, at + loaded)
          .Operator("aten::stack", at + 10, at + loaded - 10)
          .Operator("aten::mm", at + loaded, at + loaded + 8000)
          .Operator("c10d::allreduce_", at + loaded + 8000, at + loaded + 8100)
          .Range("Optimizer.step#SGD.step", at + 49'500, at + 50'000)
          .Operator("aten::add_", at + 49'600, at + 49'900)
          .OnThread(2)
          .Range("gloo:all_reduce", at + loaded + 8050, at + 49'400);
    }
    return timed.WithoutKernels().As(number);
  };
  const Diagnosis found = DiagnosisOf({rank(0, 100), rank(1, 40'100)});
  EXPECT_EQ(found.steps, 3);
  ASSERT_FALSE(found.findings.empty());
  EXPECT_EQ(found.findings[0].cause, StepCause::kInput);
  EXPECT_EQ(found.findings[0].ranks, std::vector<int64_t>{1});
  EXPECT_NEAR(found.findings[0].gain_ns, 40.1e6, 1e5);
  EXPECT_EQ(found.cause_gain_ns[static_cast<size_t>(StepCause::kStraggler)], 0);
}

TEST(Diagnosis, EachPhaseOfAServerHasItsOwnCause) {
  TimedRank server;
  server.Range("execute_context_2(4000)_generation_0(0)", 0, 100)
      .Launch(10, "prefill", 15, 19'990)
      .Call("hipDeviceSynchronize", 110, 19'995);
  for (int64_t at = 20'000; at < 35'000; at += 5000) {
    server.Range("execute_context_0(0)_generation_8(8)", at, at + 100)
        .Launch(at + 10, "decode", at + 15, at + 2000)
        .Call("hipDeviceSynchronize", at + 110, at + 2005)
        .Range("schedule", at + 2010, at + 4990);
  }
  server.Range("execute_context_1(992)_generation_8(8)", 35'000, 35'100)
      .Launch(35'010, "both", 35'015, 45'000);
  // The server then waits half a second for a request.
  server.Range("execute_context_4(4000)_generation_0(0)", 545'000, 545'100)
      .Launch(545'010, "prefill", 545'015, 565'000);
  const Diagnosis found = DiagnosisOf({server.As(0)});
  ASSERT_EQ(found.phases.size(), 3);
  const Diagnosis& prefill = found.phases[0];
  const Diagnosis& decode = found.phases[1];
  EXPECT_EQ(prefill.verdict, Diagnosis::Verdict::kHealthy);
  EXPECT_DOUBLE_EQ(prefill.load.requests, 3);
  EXPECT_EQ(prefill.load.max_requests, 4);
  EXPECT_NEAR(prefill.TokensPerSecond(), 200'000, 1);
  EXPECT_EQ(decode.steps, 3);
  EXPECT_NEAR(decode.TokensPerSecond(), 1600, 0.1);
  EXPECT_NEAR(decode.load.time_share, 15.0 / 65, 1e-6);
  ASSERT_FALSE(decode.findings.empty());
  EXPECT_EQ(decode.findings[0].subjects[0].name, "schedule");
  EXPECT_NEAR(decode.findings[0].gain_ns, 3e6, 1e4);
  EXPECT_NEAR(found.phases[2].TokensPerSecond(), 100'000, 1);
}

TEST(ServingBatch, TakesOnlyWhatTheAnnotationSays) {
  const auto batch = [](std::string_view name) {
    return ParseServingBatch(name).value_or(ServingBatch());
  };
  EXPECT_EQ(batch("step[DECODE bs=32]").decode_tokens, 32);
  EXPECT_EQ(batch("step[EXTEND bs=15 toks=15360]").prefill_tokens, 15360);
  EXPECT_EQ(batch("step[EXTEND bs=15 toks=15360]").requests, 15);
  EXPECT_EQ(batch("step[TARGET_VERIFY bs=4]").phase, ServingPhase::kDecode);
  EXPECT_TRUE(std::isnan(batch("step[TARGET_VERIFY bs=4]").decode_tokens));
  EXPECT_EQ(batch("execute_9_context_1(sq7sk7sqsq49sqsk49)_generation_2(sq2sk9sqsq2sqsk9)").phase,
            ServingPhase::kMixed);
  EXPECT_FALSE(ParseServingBatch("step[DRAFT_EXTEND bs=4]"));
  EXPECT_FALSE(ParseServingBatch("execute_model"));
}

TEST(DiagnosedTrace, EachJobOfABundleIsDiagnosedAsItIsAlone) {
  const auto job = [](int64_t pause_end) {
    return WorkloadOf(
        {TimedRank().Launch(0, "a", 5, 3000).Launch(pause_end, "b", pause_end + 5, 10'000).As(0)});
  };
  Workload bundle = job(8000);
  bundle.jobs.push_back(job(5000).jobs[0]);
  Diagnostics diagnostics;
  for (const std::vector<Diagnosis>& found :
       {Diagnose(bundle, {}, diagnostics).value(), DiagnoseTrace(bundle, {}).value().jobs}) {
    ASSERT_EQ(found.size(), 2);
    EXPECT_NEAR(found[0].findings.at(0).gain_ns, 5e6, 1e4);
    EXPECT_NEAR(found[1].findings.at(0).gain_ns, 2e6, 1e4);
  }
}

TEST(StepForecast, AWaitThatOutlastsItsStepByRoundingIsStillAWait) {
  const RankShards rank = TimedRank()
                              .Range("ProfilerStep#1", 0, 10'004)
                              .Launch(1, "a", 5, 10'000)
                              .Call("hipDeviceSynchronize", 10, 10'005)
                              .As(0);
  EXPECT_NEAR(StepAfter(rank, {.speed_ups = {{"a", 4}}}), 2.5e6, 2e4);
}

TEST(StepForecast, ALoopThatPollsEndsWhenTheGpuIsDone) {
  TimedRank timed;
  timed.Launch(0, "a", 5, 7990);
  for (int64_t at = 10; at < 8050; at += 100) timed.Call("hipEventQuery", at, at + 2);
  EXPECT_NEAR(StepAfter(timed.Launch(8020, "b", 8025, 10'000).As(0), {.speed_ups = {{"a", 4}}}),
              4e6, 2e4);
}

TEST(StepForecast, AKernelBehindATransferGainsNothingUntilItShows) {
  const RankShards rank = TimedRank()
                              .Launch(0, kAllReduce, 5, 8000, 4)
                              .Launch(2, "hidden", 7, 4000)
                              .Call("hipStreamWaitEvent", 10, 11)
                              .Launch(12, "last", 8001, 10'000)
                              .As(0);
  EXPECT_NEAR(StepAfter(rank, {.speed_ups = {{"hidden", 2}}}), 10e6, 1e4);
  EXPECT_NEAR(StepAfter(rank, {.speed_ups = {{"hidden", 0.25}}}), 18e6, 3e4);
  EXPECT_NEAR(StepAfter(rank, {.speed_ups = {{"last", 2}}}), 9e6, 1e4);
  EXPECT_NEAR(StepAfter(rank, {.network_factor = 8}), 6e6, 1e4);
}

TEST(StepForecast, AWaitThatDidNotDecideStillHolds) {
  const RankShards rank = TimedRank()
                              .Launch(0, kAllReduce, 5, 2000, 4)
                              .Launch(2, "first", 7, 8000)
                              .Call("hipStreamWaitEvent", 10, 11)
                              .Launch(12, "last", 8001, 10'000)
                              .As(0);
  EXPECT_NEAR(StepAfter(rank, {.network_factor = 0.1}), 22e6, 1e5);
}

TEST(StepForecast, ABlockingCallReturnsWhenTheGpuIsDone) {
  const RankShards rank = TimedRank()
                              .Launch(0, "a", 5, 8000)
                              .Call("hipDeviceSynchronize", 10, 8005)
                              .Launch(8500, "b", 8505, 10'000)
                              .As(0);
  EXPECT_NEAR(StepAfter(rank, {.speed_ups = {{"a", 4}}}), 4e6, 1e4);
}

}  // namespace
}  // namespace purlin
