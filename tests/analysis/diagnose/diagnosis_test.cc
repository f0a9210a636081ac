#include "analysis/diagnose/diagnosis.h"

#include <cstdint>
#include <numeric>
#include <string_view>
#include <vector>

#include "analysis/forecast/forecast.h"
#include "shard/trace_schema.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

constexpr std::string_view kAllReduce = "ncclDevKernel_AllReduce_Sum_f32_RING_LL";

// A synthetic rank whose times are all given, in microseconds from `clock_us`.
class TimedRank {
 public:
  explicit TimedRank(int64_t clock_us = 1000) : clock_us_(clock_us) {
    shard_.info().set_role(pb::ShardInfo::LAUNCHES);
  }

  TimedRank& Range(std::string_view name, int64_t start, int64_t end) {
    return Span(SpanKind::kRange, name, start, end, kNullInt);
  }
  TimedRank& Call(std::string_view name, int64_t start, int64_t end) {
    return Span(SpanKind::kCall, name, start, end, ++correlation_);
  }
  TimedRank& Kernel(std::string_view name, int64_t start, int64_t end, int64_t stream = 0) {
    launches_.AddRow({shard_.Intern(name), Ns(start), Ns(end), 0, stream, correlation_});
    return *this;
  }
  // Its call takes a microsecond.
  TimedRank& Launch(int64_t call, std::string_view name, int64_t start, int64_t end,
                    int64_t stream = 0) {
    return Call("hipLaunchKernel", call, call + 1).Kernel(name, start, end, stream);
  }
  RankShards As(int rank) { return RankOf(rank, {FinishShard(shard_, "trace.json")}); }

 private:
  int64_t Ns(int64_t us) const { return 1000 * (clock_us_ + us); }
  TimedRank& Span(SpanKind kind, std::string_view name, int64_t start, int64_t end, int64_t id) {
    spans_.AddRow({static_cast<int64_t>(kind), shard_.Intern(name), 1, Ns(start), Ns(end), id});
    return *this;
  }

  int64_t clock_us_;
  int64_t correlation_ = 0;
  ShardWriter shard_;
  TableWriter& launches_ = shard_.AddTable(schema::kLaunches, {{schema::kKernel, ColumnType::kText},
                                                               {schema::kStart},
                                                               {schema::kEnd},
                                                               {schema::kGpu},
                                                               {schema::kStream},
                                                               {schema::kCorrelation}});
  TableWriter& spans_ = shard_.AddTable(schema::kSpans, {{schema::kKind},
                                                         {schema::kName, ColumnType::kText},
                                                         {schema::kThread},
                                                         {schema::kStart},
                                                         {schema::kEnd},
                                                         {schema::kCorrelation}});
};

Diagnosis DiagnosisOf(const std::vector<RankShards>& ranks) {
  Diagnostics diagnostics;
  return Diagnose(WorkloadOf(ranks), {}, diagnostics).value().at(0);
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
