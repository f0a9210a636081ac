// What reaches the shards from Nsight Systems' exports and rocmProfileData's databases, whose
// tables here have the primary keys of the real ones.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/sqlite.h"
#include "base/strings.h"
#include "base/temporary_folder.h"
#include "ingest/formats/marker_labels.h"
#include "ingest/read_source.h"
#include "shard/host_schema.h"
#include "shard/shard.h"

namespace purlin {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class TraceDatabaseTest : public testing::Test {
 protected:
  void Read(const std::string& script) {
    const auto folder = TemporaryFolder::Make();
    SqliteConnection database;
    ASSERT_TRUE(database.Open((*folder)->path() + "/a?b", SqliteConnection::Access::kCreate).ok());
    ASSERT_EQ(database.Execute("PRAGMA synchronous = OFF;" + script), absl::OkStatus());
    const auto local = ReadSource(Source::Parse((*folder)->path()));
    ASSERT_EQ(local.status(), absl::OkStatus());
    shard_ = *Shard::Open(*local->workload.jobs.at(0).ranks.at(0).shards.at(0).open());
  }

  // A shard has text nowhere else.
  std::string AllText() const {
    std::string text = shard_->info().SerializeAsString();
    for (size_t i = 0; i < shard_->texts(); ++i)
      text += "|" + shard_->Text(static_cast<int64_t>(i));
    return text + "|";
  }

  std::vector<int64_t> Column(std::string_view table, std::string_view column) const {
    return *shard_->FindTable(table)->ReadIntegers(column);
  }

  std::shared_ptr<const Shard> shard_;
};

TEST_F(TraceDatabaseTest, NsightKeepsSizesAndNothingOfTheEnvironment) {
  ASSERT_NO_FATAL_FAILURE(Read(R"(
      CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
      INSERT INTO StringIds VALUES (1, 'gemm'), (2, '/home/secret'), (3, 'cudaMemcpy_v2_v3020');
      CREATE TABLE TARGET_INFO_SYSTEM_ENV (name, value);
      INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES
          ('Hostname', 'node1'), ('DeviceEnvironment', 'KEY=secret;RANK=3;WORLD_SIZE=4');
      CREATE TABLE META_DATA_CAPTURE AS SELECT 'PROCESS_0:COMMAND' name, 'secret' value;
      CREATE TABLE TARGET_INFO_GPU AS SELECT 0 id, 'NVIDIA H100' name, 'secret' uuid;
      CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT 1 start, 2 "end", 16777217 globalTid, 3 nameId;
      CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT 5 start, 9 "end", 16777216 globalPid,
          0 deviceId, 1 demangledName, 10 gridX, 2 gridY, 1 gridZ, 128 blockX, 1 blockY, 1 blockZ,
          1024 staticSharedMemory, 512 dynamicSharedMemory;)"));
  EXPECT_THAT(AllText(), testing::AllOf(HasSubstr("node1"), HasSubstr("NVIDIA H100"),
                                        HasSubstr("|cudaMemcpy_v2|"), Not(HasSubstr("secret"))));
  EXPECT_EQ(shard_->info().rank(), 3);
  EXPECT_THAT(Column(schema::kLaunches, schema::kGrid), ElementsAre(2560));
  EXPECT_THAT(Column(schema::kLaunches, schema::kLds), ElementsAre(1536));
}

TEST_F(TraceDatabaseTest, NsightWaitsNameTheLastRecordOfTheirEvent) {
  ASSERT_NO_FATAL_FAILURE(Read(R"(
      CREATE TABLE StringIds AS SELECT 1 id, 'gemm' value;
      CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT 5 start, 9 "end", 0 globalPid, 1 shortName;
      CREATE TABLE CUPTI_ACTIVITY_KIND_CUDA_EVENT (globalPid, eventId, correlationId, streamId);
      INSERT INTO CUPTI_ACTIVITY_KIND_CUDA_EVENT VALUES
          (0, 3, 30, 9), (0, 3, 10, 7), (0, 3, 15, 8), (0, 4, 18, 6), (16777216, 5, 1, 1);
      CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (globalPid, eventId, correlationId, streamId);
      INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES
          (0, 3, 20, 2), (0, 3, 40, 4294967295), (0, 5, 50, 2), (0, 4294967295, 60, 7);)"));
  EXPECT_THAT(Column(schema::kWaits, schema::kStream), ElementsAre(2, kNullInt, 2, 7));
  EXPECT_THAT(Column(schema::kWaits, schema::kAwaitedStream),
              ElementsAre(8, 9, kNullInt, kNullInt));
  EXPECT_THAT(Column(schema::kWaits, schema::kRecordCorrelation),
              ElementsAre(15, 30, kNullInt, kNullInt));
}

TEST_F(TraceDatabaseTest, RpdGridsAreInWorkItemsAndArgumentsStayBehind) {
  ASSERT_NO_FATAL_FAILURE(Read(R"(
      CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string);
      INSERT INTO rocpd_string VALUES (1, 'KernelExecution'), (2, 'k'), (3, 'secret'),
          (4, 'hipLaunchKernel'), (5, 'hipExtModuleLaunchKernel');
      CREATE TABLE rocpd_api (id INTEGER PRIMARY KEY, pid, tid, start, "end", apiName_id, args_id);
      INSERT INTO rocpd_api VALUES (1, 7, 7, 1, 2, 4, 3), (2, 7, 7, 3, 4, 5, 3), (3, 7, 7, 5, 6, 4, 3);
      CREATE TABLE rocpd_op (id INTEGER PRIMARY KEY, sequenceId, start, "end", description_id, opType_id);
      INSERT INTO rocpd_op VALUES (1, 0, 10, 11, 2, 1), (2, 0, 12, 13, 2, 1), (3, 9, 14, 15, 2, 1);
      CREATE TABLE rocpd_api_ops AS SELECT id api_id, id op_id FROM rocpd_op;
      CREATE TABLE rocpd_kernelapi (api_ptr_id BIGINT PRIMARY KEY, gridX, gridY, gridZ, workgroupX,
          workgroupY, workgroupZ);
      INSERT INTO rocpd_kernelapi SELECT id, 512, 1, 1, 64, 1, 1 FROM rocpd_op;)"));
  EXPECT_THAT(AllText(), testing::AllOf(HasSubstr("|hipLaunchKernel|"), Not(HasSubstr("secret"))));
  // In workgroups, in work-items, and from rocprofiler-sdk, which numbers its launches.
  EXPECT_THAT(Column(schema::kLaunches, schema::kGrid), ElementsAre(512 * 64, 512, 512));
}

// The tables that the tracer fills, with the columns that are read.
std::string RpdWith(std::string_view rows) {
  return StrCat(R"(
      CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string);
      CREATE TABLE rocpd_ustring (id INTEGER PRIMARY KEY, string);
      CREATE TABLE rocpd_api (id INTEGER PRIMARY KEY, pid, tid, start, "end", apiName_id, args_id);
      CREATE TABLE rocpd_op (id INTEGER PRIMARY KEY, gpuId, queueId, sequenceId, start, "end",
          description_id, opType_id);
      CREATE TABLE rocpd_api_ops (api_id, op_id);
      CREATE TABLE rocpd_kernelapi (api_ptr_id BIGINT PRIMARY KEY, stream, kernelName_id, gridX,
          gridY DEFAULT 1, gridZ DEFAULT 1, workgroupX DEFAULT 64, workgroupY DEFAULT 1,
          workgroupZ DEFAULT 1);
      CREATE TABLE rocpd_copyapi (api_ptr_id BIGINT PRIMARY KEY, stream, size);
      INSERT INTO rocpd_string VALUES (1, ''), (2, 'KernelExecution'), (3, 'k'), (4, 'other'),
          (5, 'hipLaunchKernel'), (6, 'hipGraphLaunch'), (7, 'hipMemcpyAsync'), (8, 'UserMarker'),
          (9, 'MEMORY_COPY_HOST_TO_DEVICE'), (10, 'RocprofDataSource::buffer_callback');
      INSERT INTO rocpd_ustring VALUES (1, '');)",
                rows);
}

TEST_F(TraceDatabaseTest, RpdGivesAGraphsKernelsNoSizesOfItsFirst) {
  ASSERT_NO_FATAL_FAILURE(Read(RpdWith(R"(
      INSERT INTO rocpd_api VALUES (1, 7, 7, 1, 2, 5, 1), (2, 7, 7, 3, 4, 6, 1),
          (2147483649, 7, 8, 5, 6, 10, 1);
      INSERT INTO rocpd_op VALUES (1, 0, 1, 0, 10, 11, 3, 2), (2, 0, 1, 0, 12, 13, 4, 2),
          (3, 0, 1, 0, 14, 15, 3, 2), (4, 0, 1, 0, 16, 17, 3, 2);
      INSERT INTO rocpd_api_ops VALUES (1, 1), (1, 2), (2, 3), (2, 4);
      INSERT INTO rocpd_kernelapi (api_ptr_id, kernelName_id, gridX) VALUES (1, 3, 512), (2, 3, 256);)")));
  EXPECT_THAT(Column(schema::kLaunches, schema::kGrid),
              ElementsAre(512, kNullInt, kNullInt, kNullInt));
}

TEST_F(TraceDatabaseTest, RpdCopiesOfTheSdkRunWhereTheKernelsOfTheirStreamDo) {
  // Stream a has queue 1 of GPU 3 to itself, b and c share queue 2, and d launches no kernel.
  ASSERT_NO_FATAL_FAILURE(Read(RpdWith(R"(
      INSERT INTO rocpd_op VALUES (1, 0, 0, 0, 10, 11, 1, 9), (2, 0, 0, 0, 12, 13, 1, 9),
          (3, 0, 0, 0, 14, 15, 1, 9), (4, 3, 1, 0, 16, 17, 3, 2), (5, 3, 2, 0, 18, 19, 3, 2),
          (6, 3, 2, 0, 20, 21, 3, 2);
      INSERT INTO rocpd_api SELECT id, 7, 7, id, id, IIF(id < 4, 7, 5), 1 FROM rocpd_op;
      INSERT INTO rocpd_api VALUES (2147483649, 7, 8, 5, 6, 10, 1);
      INSERT INTO rocpd_api_ops SELECT id, id FROM rocpd_op;
      INSERT INTO rocpd_copyapi VALUES (1, '0xa', 100), (2, '0xb', 200), (3, '0xd', 300);
      INSERT INTO rocpd_kernelapi (api_ptr_id, stream) VALUES (4, '0xa'), (5, '0xb'), (6, '0xc');)")));
  EXPECT_THAT(Column(schema::kCopies, schema::kGpu), ElementsAre(3, 3, 3));
  EXPECT_THAT(Column(schema::kCopies, schema::kStream), ElementsAre(1, kNullInt, kNullInt));
  EXPECT_THAT(Column(schema::kCopies, schema::kBytes), ElementsAre(100, 200, 300));
}

TEST_F(TraceDatabaseTest, RpdMarkersAsTheTracerAndItsToolsLeaveThem) {
  // A Python function, a label that rocpd.autograd has cut, a pop without a push, and a lost label.
  ASSERT_NO_FATAL_FAILURE(Read(RpdWith(R"(
      INSERT INTO rocpd_string VALUES (11, 'current_stream');
      INSERT INTO rocpd_ustring VALUES (2, 'aten::mm');
      INSERT INTO rocpd_api VALUES (2147483649, 7, 7, 1, 2, 11, 1), (2147483650, 7, 7, 3, 4, 8, 2),
          (2147483651, 7, 7, 0, 5, 8, 1), (2147483652, 7, 7, 6, 7, 8, 99);
      CREATE TABLE ext_autogradapi AS SELECT 2147483650 api_ptr_id, 12 seq, '[[8, 64]]' sizes;
      INSERT INTO rocpd_op VALUES (1, 0, 5, 0, 10, 11, 3, 2);)")));
  EXPECT_THAT(Column(schema::kSpans, schema::kKind),
              ElementsAre(int64_t(SpanKind::kRange), int64_t(SpanKind::kOperator)));
  EXPECT_THAT(Column(schema::kSpans, schema::kSequence), ElementsAre(kNullInt, 12));
  EXPECT_THAT(AllText(), testing::AllOf(HasSubstr("|aten::mm|"), HasSubstr("|[[8,64]]|")));
  EXPECT_THAT(Column(schema::kLaunches, schema::kStream), ElementsAre(5));
  ASSERT_EQ(shard_->info().skips_size(), 1);
  EXPECT_EQ(shard_->info().skips(0).count(), 1);
}

TEST_F(TraceDatabaseTest, RpdOfCudaHasPlainNamesAndStreamsEvenWithoutACall) {
  ASSERT_NO_FATAL_FAILURE(Read(RpdWith(R"(
      INSERT INTO rocpd_string VALUES (11, 'cudaLaunchKernel_v7000'), (12, 'ConcurrentKernel'),
          (13, 'Memset');
      INSERT INTO rocpd_api VALUES (1, 7, 7, 1, 2, 11, 1);
      INSERT INTO rocpd_op VALUES (1, 0, 1, 7, 10, 11, 3, 12), (2, 0, 1, 20, 12, 13, 1, 13);
      INSERT INTO rocpd_api_ops VALUES (1, 1), (2, 2);)")));
  EXPECT_THAT(AllText(), HasSubstr("|cudaLaunchKernel|"));
  EXPECT_THAT(Column(schema::kCopies, schema::kStream), ElementsAre(20));
}

TEST(MarkerLabelTest, TellsOperatorsFromAnnotations) {
  const MarkerLabel mm = MarkerLabel::Parse(
      "aten::mm, seq = 12, op_id = 3, sizes = [[8, 64], []], input_op_ids = [(3,0)]");
  EXPECT_EQ(std::tie(mm.name, mm.is_operator, mm.sequence, mm.sizes),
            std::tuple("aten::mm", true, 12, "[[8, 64], []]"));
  EXPECT_TRUE(MarkerLabel::Parse("FlashAttnFunc, seq = 4, op_id = 9").is_operator);
  EXPECT_FALSE(MarkerLabel::Parse("FSDP::pre_forward (a, b), op_id = 9").is_operator);
  EXPECT_FALSE(MarkerLabel::Parse("solver::sweep").is_operator);
  EXPECT_EQ(MarkerLabel::Parse("sweep, x = 3").name, "sweep, x = 3");
}

}  // namespace
}  // namespace purlin
