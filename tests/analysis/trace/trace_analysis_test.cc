#include "analysis/trace/trace_analysis.h"

#include <string>
#include <tuple>
#include <vector>

#include "tests/analysis/trace/trace_builder.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

// Depth, name, calls, and the microseconds within it and of its own.
std::vector<std::tuple<int, std::string, int64_t, double, double>> Outline(
    const std::vector<SpanTime>& tree) {
  std::vector<std::tuple<int, std::string, int64_t, double, double>> lines;
  lines.reserve(tree.size());
  for (const SpanTime& span : tree) {
    lines.emplace_back(span.depth, span.name, span.calls, span.within.weighted / 1e3,
                       span.self.weighted / 1e3);
  }
  return lines;
}

TEST(AnalyzeTrace, CommunicationAndCopiesAreExposedOnlyWhereNothingHidesThem) {
  TraceBuilder trace;
  trace.Launch("a", 100, {1000})
      .Launch("b", 100, {1050, 1})
      .Launch("ncclDevKernel_Generic", 100, {1100, 2});
  trace.Copy("Memcpy HtoD", 40, {1190, 3}).Copy("Memset", 10, {1290, 0, CopyKind::kFill});
  const pb::Timeline timeline = trace.Analyze().profile.timeline;
  EXPECT_EQ(timeline.compute_ns(), 160'000);
  EXPECT_EQ(timeline.exposed_communication_ns(), 50'000);
  EXPECT_EQ(timeline.exposed_copy_ns(), 30'000);
  EXPECT_EQ(timeline.busy_ns(), 240'000);
  EXPECT_EQ(timeline.elapsed_ns(), 300'000);
  EXPECT_EQ(timeline.communication_ns(), 100'000);
  EXPECT_EQ(timeline.copy_ns(), 40'000);
}

TEST(AnalyzeTrace, TheCallTreeIsInTreeOrderWithTheCostliestFirst) {
  TraceBuilder trace;
  for (const int us : {100, 300}) trace.Operator("aten::linear").Gemm(2048, 4096, 1024, us).End();
  trace.Operator("aten::add", {{1024, 1024}, {1024}}).Launch("add_kernel", 10).End();
  trace.Operator("mine::custom", {{8, 8}}).Launch("custom_kernel", 90).End();
  EXPECT_THAT(
      Outline(trace.Analyze().operator_tree),
      ElementsAre(FieldsAre(1, "aten::linear", 2, 400, 0), FieldsAre(2, "aten::mm", 2, 400, 400),
                  FieldsAre(1, "mine::custom", 1, 90, 90), FieldsAre(1, "aten::add", 1, 10, 10)));
}

TEST(AnalyzeTrace, RangesHoldTheirInnerRangesAndTheRestLiesOutside) {
  TraceBuilder trace;
  trace.Range("solve").Launch("a", 10).Range("halo").Launch("b", 30).End().End().Launch("a", 60);
  const TraceAnalysis result = trace.Analyze();
  ASSERT_THAT(Outline(result.range_tree),
              ElementsAre(FieldsAre(1, "solve", 1, 40, 10), FieldsAre(2, "halo", 1, 30, 30),
                          FieldsAre(0, "", 0, 60, 60)));
  EXPECT_EQ(result.range_tree[1].path, "solve > halo");
  EXPECT_EQ(result.range_tree[1].percent, 30);
  EXPECT_THAT(result.range_kernels, ElementsAre(FieldsAre("", "a", FieldsAre(1, 60e3, 60e3)),
                                                FieldsAre("halo", "b", FieldsAre(1, 30e3, 30e3)),
                                                FieldsAre("solve", "a", FieldsAre(1, 10e3, 10e3))));
}

TEST(AnalyzeTrace, CoverageSaysHowMuchIsKnownAndWhyNotMore) {
  TraceBuilder mixed;
  mixed.Gemm(64, 64, 64, 10).Operator("mine::custom", {{8}}).Launch("k", 20).End();
  mixed.Operator("mine::bare").Launch("k", 30).End().Launch("k", 40);
  EXPECT_THAT(mixed.Analyze().coverage, FieldsAre(60, 30, 10, 40, ShapeCoverage::Gap::kNone));

  TraceBuilder bare;
  bare.Operator("aten::mm").Launch("k", 30).End();
  EXPECT_THAT(bare.Analyze().coverage, FieldsAre(100, 0, 0, 0, ShapeCoverage::Gap::kNotRecorded));
}

TEST(AnalyzeTrace, StepsAreThoseOfAMeanRankAndKernelsLeaveOutTheWarmUp) {
  std::vector<RankShards> ranks;
  for (const int rank : {0, 1}) {
    TraceBuilder trace;
    for (int step = 0; step < 4; ++step) {
      trace.Range(StrCat("ProfilerStep#", step));
      for (int i = 0; i < (step == 0 ? 9 : 2); ++i) trace.Launch("k", 50 + 20 * rank);
      trace.End();
    }
    ranks.push_back(trace.AsRank(rank));
  }
  ASSERT_OK_AND_ASSIGN(const TraceAnalysis result, AnalyzeTrace(WorkloadOf(ranks), {}));
  ASSERT_EQ(result.steps.steps.size(), 4U);
  EXPECT_TRUE(result.steps.steps[0].IsWarmUp());
  const MergedStep& second = result.steps.steps[1];
  EXPECT_FALSE(second.IsWarmUp());
  EXPECT_EQ(second.Mean(second.totals.timeline().elapsed_ns()), 120'000);
  EXPECT_THAT(second.elapsed_ns, FieldsAre(2, 100'000, 140'000, 1));
  EXPECT_THAT(result.steps.kernels, ElementsAre(FieldsAre("k", 2, 120'000, 100)));
  EXPECT_EQ(result.profile.ComparableRanks(), 2);
}

TEST(AnalyzeTrace, RefusesATraceWithoutKernels) {
  TraceBuilder trace;
  trace.Range("idle").End();
  EXPECT_THAT(AnalyzeTrace(WorkloadOf({trace.AsRank(0)}), {}), FailsWith("trace.json"));
}

}  // namespace
}  // namespace purlin
