#include "analysis/operators/python_frames.h"

#include "analysis/operators/copy_route.h"
#include "shard/host_schema.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

// A rank without kernels, whose one thread records an event and makes a stream wait for it.
Activity HostOnlyActivity() {
  ShardWriter shard;
  shard.info().set_role(pb::ShardInfo::LAUNCHES);
  SetProperty(*shard.info().mutable_properties(), schema::kHostOnlyProperty, "1");
  std::vector<ColumnSpec> columns = {
      {schema::kName, ColumnType::kText}, {schema::kThread}, {schema::kStart}, {schema::kEnd}};
  TableWriter& frames = shard.AddTable(schema::kFrames, columns);
  frames.AddRow({shard.Intern("train.py(3): step"), 1, 0, 900});
  frames.AddRow({shard.Intern("nn.Module: Net_0"), 1, 10, 400});
  frames.AddRow({shard.Intern("nn.Module: Linear_0"), 1, 20, 300});
  frames.AddRow({shard.Intern("torch/cuda/streams.py(4): wait"), 1, 190, 230});
  frames.AddRow({shard.Intern("<built-in function sleep>"), 1, 500, 800});
  columns.push_back({schema::kCorrelation});
  TableWriter& spans = shard.AddTable(schema::kSpans, columns);
  spans.AddRow({shard.Intern("cudaStreamWaitEvent"), 1, 200, 210, 5});
  spans.AddRow({shard.Intern("cudaEventRecord"), 1, 100, 110, 4});
  spans.AddRow({shard.Intern("cudaStreamWaitEvent"), 1, 240, 250, 6});
  spans.AddRow({shard.Intern("cudaEventRecord"), 1, 260, 270, 7});
  TableWriter& waits = shard.AddTable(
      schema::kWaits, {{schema::kCorrelation}, {schema::kStream}, {schema::kRecordCorrelation}});
  waits.AddRow({5, 7, 4});
  waits.AddRow({6, 7, 7});
  waits.AddRow({99, 7, 4});
  return Activity::Of(Rank::Join(RankOf(0, {FinishShard(shard, "trace.json")})).value()).value();
}

TEST(PythonFrames, ASpanKnowsItsModuleAndLine) {
  const Activity activity = HostOnlyActivity();
  const int32_t frame = activity.spans.at(1).frame;
  EXPECT_EQ(ModulePath(activity, frame), "Net_0 > Linear_0");
  EXPECT_EQ(PythonLine(activity, frame), "torch/cuda/streams.py(4): wait");
  EXPECT_EQ(UserLine(activity, frame), "train.py(3): step");
}

TEST(PythonFrames, AStretchOfTimeHasTheFrameThatHoldsAllOfIt) {
  const Activity activity = HostOnlyActivity();
  EXPECT_EQ(FrameAround(activity, 1, 600, 700), 4);
  EXPECT_EQ(FrameAround(activity, 1, 600, 850), 0);
  EXPECT_EQ(FrameAround(activity, 1, 600, 950), kNoFrame);
  EXPECT_EQ(FrameAround(activity, 2, 600, 700), kNoFrame);
}

TEST(RecordedWaits, AreTiedToTheirCalls) {
  const Activity activity = HostOnlyActivity();
  ASSERT_EQ(activity.waits.size(), 2U);
  EXPECT_EQ(activity.NameOf(activity.spans[activity.waits[0].call]), "cudaStreamWaitEvent");
  EXPECT_EQ(activity.NameOf(activity.spans[activity.waits[0].record_call]), "cudaEventRecord");
  EXPECT_EQ(activity.waits[0].stream, 7);
  EXPECT_EQ(activity.waits[1].record_call, kNoSpan) << "no call waits for a later record";
}

TEST(RouteOfCopy, ReadsEachProfilersNames) {
  using enum CopyRoute::Direction;
  const CopyRoute route = RouteOfCopy("Memcpy DtoH (Device -> Pageable)");
  EXPECT_EQ(route.direction, kDeviceToHost);
  EXPECT_EQ(route.host_memory, CopyRoute::HostMemory::kPageable);
  EXPECT_EQ(RouteOfCopy("MEMORY_COPY_HOST_TO_DEVICE").direction, kHostToDevice);
  EXPECT_EQ(RouteOfCopy("MemcpyD2D").direction, kDeviceToDevice);
  EXPECT_EQ(RouteOfCopy("Memset (Device)").direction, kUnknown);
}

}  // namespace
}  // namespace purlin
