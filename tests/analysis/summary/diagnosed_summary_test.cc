#include "analysis/summary/diagnosed_summary.h"

#include <atomic>
#include <new>

#include "analysis/diagnose/diagnosis_message.h"
#include "analysis/summary/summary.h"
#include "shard/trace_schema.h"
#include "tests/analysis/ranks/lockstep.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

ShardRef ShardOfOneLaunchCall() {
  ShardWriter shard;
  shard.info().set_role(pb::ShardInfo::LAUNCHES);
  shard
      .AddTable(schema::kLaunches, {{schema::kKernel, ColumnType::kText},
                                    {schema::kStart},
                                    {schema::kEnd},
                                    {schema::kCorrelation}})
      .AddRow({shard.Intern("gemm"), 3000, 9000, 1});
  shard
      .AddTable(schema::kSpans, {{schema::kKind},
                                 {schema::kName, ColumnType::kText},
                                 {schema::kThread},
                                 {schema::kStart},
                                 {schema::kEnd},
                                 {schema::kCorrelation}})
      .AddRow({static_cast<int64_t>(SpanKind::kCall), shard.Intern("hipLaunchKernel"), 1, 1000,
               2000, 1});
  return FinishShard(shard, "trace.json");
}

TEST(DiagnosedSummaryTest, AFailedDiagnosisLeavesTheSummaryWhole) {
  const ShardRef shard = ShardOfOneLaunchCall();
  std::atomic<int> opens = 0;
  int allowed = INT32_MAX;
  const auto open = [&] {
    if (++opens > allowed) throw std::bad_alloc();
    return shard.open();
  };
  // The second rank has no part of a diagnosis, which is therefore made from the shards.
  const Workload job = WorkloadOf({RankOf(0, {{.path = shard.path, .open = open}}),
                                   RankOf(1, {TraceShard({{"gemm", 3000, 6000}})})});
  EXPECT_TRUE(DiagnosisIn(SummarizeAndDiagnose(job)->jobs(0).summary()).has_value());

  opens = 0;
  pb::Summary expected = SummarizeWorkload(job)->jobs(0).summary();
  expected.set_diagnosis_error("out of memory");
  allowed = opens.exchange(0);
  ASSERT_OK_AND_ASSIGN(const pb::SourceSummary made, SummarizeAndDiagnose(job));
  EXPECT_EQ(made.jobs(0).summary().DebugString(), expected.DebugString());
}

TEST(DiagnosedSummaryTest, RanksOfSeveralRangesAreDiagnosedAsOneJobAndReadOnce) {
  constexpr int kSlow = 37;
  const auto step = [](Lockstep& job, int) {
    job.Compute(1000);
    job.Compute(400, {kSlow});
    job.AllReduce(job.all());
  };
  Workload job = WorkloadOf(Lockstep(70).Record(step, 5, true));
  job.jobs[0].ranks.erase(job.jobs[0].ranks.begin() + 3);
  Diagnostics diagnostics;
  ASSERT_OK_AND_ASSIGN(const std::vector<Diagnosis> whole, Diagnose(job, {}, diagnostics));
  ASSERT_THAT(diagnostics.Warnings(), testing::Not(testing::IsEmpty()));
  pb::Summary expected;
  PutDiagnosis(whole[0], diagnostics, expected);

  std::atomic<int> opens = 0;
  for (RankShards& rank : job.jobs[0].ranks) {
    rank.shards[0].open = [&opens, open = rank.shards[0].open] { return ++opens, open(); };
  }
  job.jobs[0].name = "in a bundle";
  ASSERT_OK_AND_ASSIGN(const pb::SourceSummary made, SummarizeAndDiagnose(job));
  const pb::Summary& summary = made.jobs(0).summary();
  EXPECT_EQ(summary.diagnosis(), expected.diagnosis());
  EXPECT_EQ(opens, 69);
  for (const pb::RankRow& row : summary.ranks())
    EXPECT_EQ(row.waits().wait_ns(), row.rank() == kSlow ? 0 : 5 * 400'000) << row.rank();
}

TEST(DiagnosedSummaryTest, ARangeWithoutTimesAddsOnlyItsCounters) {
  const auto untimed = [] { return PassShard({{"gemm", kNullInt, 0, {{"SQ_WAVES", 8}}}}); };
  const Workload job = WorkloadOf({RankOf(0, {untimed()}), RankOf(32, {untimed()}),
                                   RankOf(33, {TraceShard({{"gemm", 100, 40}})})});
  const pb::Summary summary = SummarizeWorkload(job)->jobs(0).summary();
  ASSERT_EQ(summary.ranks(0).timing(), pb::RankRow::NONE);
  ASSERT_EQ(summary.kernels_size(), 1);
  EXPECT_EQ(summary.kernels(0).count(), 1);
  EXPECT_THAT(summary.kernels(0).shapes(0).counter_sums(), testing::ElementsAre(16));
}

TEST(DiagnosedSummaryTest, ACauseOfALaterBuildIsNoDiagnosis) {
  Diagnosis later = {.ranks = 1};
  later.findings.push_back({.cause = static_cast<StepCause>(kStepCauses)});
  pb::Summary summary;
  PutDiagnosis(later, {}, summary);
  EXPECT_FALSE(DiagnosisIn(summary).has_value());
}

TEST(DiagnosedSummaryTest, OnlyHostEventsOrTiedRanksAreWorthAReplay) {
  pb::Summary summary;
  pb::RankRow& rank = *summary.add_ranks();
  rank.set_timing(pb::RankRow::TRACED);
  EXPECT_FALSE(IsWorthReplaying(summary));
  rank.mutable_waits()->set_collectives(3);
  EXPECT_TRUE(IsWorthReplaying(summary));
  rank.set_has_host_events(true);
  rank.set_timing(pb::RankRow::UNDER_COUNTERS);
  EXPECT_FALSE(IsWorthReplaying(summary));
}

}  // namespace
}  // namespace purlin
