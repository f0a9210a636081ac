#include "ingest/formats/pytorch_frames.h"

#include <fstream>
#include <string>
#include <vector>

#include "base/strings.h"
#include "base/temporary_folder.h"
#include "ingest/read_source.h"
#include "shard/host_schema.h"
#include "shard/shard.h"
#include "shard/trace_schema.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

std::vector<std::string> NamesOfFrames(const Shard& shard) {
  std::vector<std::string> names;
  const std::vector<int64_t> ids = *shard.FindTable(schema::kFrames)->ReadIntegers(schema::kName);
  names.reserve(ids.size());
  for (const int64_t id : ids) names.push_back(shard.Text(id));
  return names;
}

std::shared_ptr<const Shard> ShardOfEvents(std::string_view events) {
  const auto folder = TemporaryFolder::Make().value();
  std::ofstream(folder->path() + "/trace.json")
      << R"({"schemaVersion": 1, "traceEvents": [)" << events << "]}";
  const LocalWorkload local = ReadSource({.name = folder->path()}).value();
  return Shard::Open(local.workload.jobs[0].ranks[0].shards[0].open().value()).value();
}

TEST(PytorchFrames, KeepsThoseAroundOperatorsAndTheLongOnes) {
  std::string events =
      R"json({"cat": "cpu_op", "name": "mm", "pid": 1, "tid": 1, "ts": 12, "dur": 2})json";
  const auto add = [&](std::string_view name, int thread, int start, int length) {
    StrAppend(&events, R"(, {"cat": "python_function", "name": ")", name, R"(", "pid": 1, "tid": )",
              thread, R"(, "ts": )", start, R"(, "dur": )", length, "}");
  };
  add("<built-in method read of File object at 0x7f00>", 1, 100, 300);
  add("<built-in function mm>", 1, 11, 4);
  add("a.py(1): launches", 1, 10, 6);
  add("a.py(2): brief", 1, 20, 50);
  add("a.py(3): on_another_thread", 2, 0, 9000);
  add("nn.Module: Identity_0", 1, 80, 0);
  EXPECT_THAT(NamesOfFrames(*ShardOfEvents(events)),
              testing::ElementsAre("a.py(1): launches", "nn.Module: Identity_0",
                                   "<built-in method read of File object>"));
}

TEST(PytorchFrames, PastTheLimitTheShortestGoInAnyOrder) {
  for (const std::vector<int64_t>& lengths : {std::vector<int64_t>{3, 5, 9, 20}, {20, 9, 5, 3}}) {
    PytorchFrames frames(2);
    frames.NoteSpan(7, 0);
    frames.Add({1, 1}, "nn.Module: M_0", 0, 1000);
    for (const int64_t us : lengths) frames.Add({1, 1}, StrCat(us), 0, 1000 * us);
    ShardWriter writer;
    frames.Write({{{1, 1}, 7}}, writer);
    ASSERT_OK_AND_ASSIGN(const auto shard, Shard::Open(writer.Finish().value()));
    EXPECT_THAT(NamesOfFrames(*shard), testing::ElementsAre("20", "9", "nn.Module: M_0"));
    EXPECT_EQ(shard->info().skips(0).count(), 2);
  }
}

TEST(PytorchWaits, WhatKinetoDoesNotKnowIsNull) {
  const auto shard = ShardOfEvents(R"json(
      {"cat": "cpu_op", "name": "mm", "pid": 1, "tid": 1, "ts": 12, "dur": 2},
      {"ph": "X", "cat": "cuda_sync", "name": "Stream Wait Event", "pid": 0, "tid": 7, "args":
       {"wait_on_stream": 20, "wait_on_cuda_event_record_corr_id": 4, "stream": 7, "correlation": 5}},
      {"ph": "X", "cat": "cuda_sync", "name": "Event Sync", "pid": 0, "tid": -1, "args":
       {"wait_on_stream": -1, "wait_on_cuda_event_record_corr_id": -1, "stream": 4294967295,
        "correlation": 6}})json");
  const ShardTable& waits = *shard->FindTable(schema::kWaits);
  EXPECT_THAT(*waits.ReadIntegers(schema::kCorrelation), testing::ElementsAre(5, 6));
  EXPECT_THAT(*waits.ReadIntegers(schema::kStream), testing::ElementsAre(7, kNullInt));
  EXPECT_THAT(*waits.ReadIntegers(schema::kAwaitedStream), testing::ElementsAre(20, kNullInt));
  EXPECT_THAT(*waits.ReadIntegers(schema::kRecordCorrelation), testing::ElementsAre(4, kNullInt));
}

}  // namespace
}  // namespace purlin
