#include "analysis/summary/summary.h"
#include "base/strings.h"
#include "shard/trace_schema.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

// Steps that each call aten::mm once. Their kernels take `durations`, and run back to back.
ShardRef TraceOfSteps(const std::vector<int64_t>& durations) {
  ShardWriter shard(std::make_shared<ScratchSpace>());
  shard.info().set_role(pb::ShardInfo::LAUNCHES);
  const auto text = [](std::string_view name) { return ColumnSpec{name, ColumnType::kText}; };
  TableWriter& launches = shard.AddTable(
      schema::kLaunches,
      {text(schema::kKernel), {schema::kStart}, {schema::kEnd}, {schema::kCorrelation}});
  TableWriter& spans = shard.AddTable(schema::kSpans, {{schema::kKind},
                                                       text(schema::kName),
                                                       {schema::kThread},
                                                       {schema::kStart},
                                                       {schema::kEnd},
                                                       {schema::kCorrelation},
                                                       text(schema::kDims),
                                                       text(schema::kTypes)});
  int64_t gpu_time = 10'000;
  for (int64_t step = 0; step < std::ssize(durations); ++step) {
    const auto add = [&](SpanKind kind, std::string_view name, int64_t inset) {
      spans.AddRow({static_cast<int64_t>(kind), shard.Intern(name), 1, 100 * step + inset,
                    100 * (step + 1) - inset, kind == SpanKind::kCall ? step : kNullInt,
                    shard.Intern("[[8,4],[4,2]]"), shard.Intern(R"(["float","float"])")});
    };
    add(SpanKind::kRange, StrCat("ProfilerStep#", step), 1);
    add(SpanKind::kOperator, "aten::mm", 10);
    add(SpanKind::kCall, "hipLaunchKernel", 20);
    launches.AddRow({shard.Intern("gemm"), gpu_time, gpu_time + durations[step], step});
    gpu_time += durations[step];
  }
  return FinishShard(shard, "trace.json");
}

TEST(FoldActivity, ASummaryHasOperatorsStepsAndTheTimelineOfAllRanks) {
  const Workload job = WorkloadOf({RankOf(0, {TraceOfSteps({900, 100, 100, 100})}),
                                   RankOf(1, {TraceOfSteps({200, 200, 200, 200})})});
  const pb::Summary summary = SummarizeWorkload(job)->jobs(0).summary();
  EXPECT_EQ(summary.timeline().busy_ns(), 2000);

  ASSERT_EQ(summary.kernels_size(), 1);
  const pb::KernelSummary& kernel = summary.kernels(0);
  ASSERT_EQ(kernel.operators_size(), 1);
  EXPECT_EQ(kernel.operators(0).name(), "aten::mm");
  EXPECT_EQ(kernel.operators(0).shape(), "fp32[8,4] fp32[4,2]");
  EXPECT_EQ(kernel.operators(0).total_ns(), 2000);

  ASSERT_EQ(summary.steps_size(), 4);
  EXPECT_EQ(summary.steps(0).warm_up_ranks(), 1);
  EXPECT_EQ(summary.steady_steps().count(), 7);
  EXPECT_EQ(kernel.step_total_ns(), 1100);
  EXPECT_EQ(summary.ranks(0).steady_steps().timeline().elapsed_ns(), 300);
}

}  // namespace
}  // namespace purlin
