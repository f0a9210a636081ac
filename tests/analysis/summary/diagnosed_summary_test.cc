#include "analysis/summary/diagnosed_summary.h"

#include <atomic>
#include <new>

#include "analysis/diagnose/diagnosis_message.h"
#include "analysis/summary/summary.h"
#include "shard/trace_schema.h"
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
  const Workload job = WorkloadOf({RankOf(0, {{.path = shard.path, .open = open}})});
  EXPECT_TRUE(DiagnosisIn(SummarizeAndDiagnose(job)->jobs(0).summary()).has_value());

  opens = 0;
  pb::Summary expected = SummarizeWorkload(job)->jobs(0).summary();
  expected.set_diagnosis_error("out of memory");
  allowed = opens.exchange(0);
  ASSERT_OK_AND_ASSIGN(const pb::SourceSummary made, SummarizeAndDiagnose(job));
  EXPECT_EQ(made.jobs(0).summary().DebugString(), expected.DebugString());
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
