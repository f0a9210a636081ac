#include "worker/peer_scans.h"

#include "analysis/kernels/top_kernels.h"
#include "base/codec.h"
#include "base/piece_reader.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"
#include "worker/worker_service.h"

namespace purlin {
namespace {

class ScriptedCaller : public ScanCaller {
 public:
  explicit ScriptedCaller(std::vector<pb::ScanRequest> requests) : requests_(std::move(requests)) {}

  bool Read(pb::ScanRequest& request) override {
    if (read_ == requests_.size()) return false;
    request = requests_[read_++];
    return true;
  }
  bool Write(const pb::ScanReply& reply) override {
    if (!reply.part().empty()) parts.push_back(reply.part());
    return true;
  }

  std::vector<std::string> parts;

 private:
  std::vector<pb::ScanRequest> requests_;
  size_t read_ = 0;
};

class PeerScansTest : public testing::Test {
 protected:
  void SetUp() override {
    Push("first.csv");
    ASSERT_OK_AND_ASSIGN(const StoredJob job, TeamJobs(*store_.catalogue, "owner").Find("job"));
    start_.mutable_start()->set_build("this");
    start_.mutable_start()->set_scan("kernels");
    start_.mutable_start()->set_inputs(EncodeValue(LaunchFilter()));
    pb::ScannedJob& wanted = *request_.add_jobs();
    wanted.set_id(job.record.id());
    wanted.set_revision(job.record.revision().stem());
    wanted.set_ranks(1);
    request_.add_pieces()->set_ranks(1);
  }

  void Push(const std::string& path) {
    const std::unique_ptr<TeamWorker> worker = service_.ForTeam("owner");
    pb::OpenJobRequest open;
    open.set_name("job");
    open.set_existing(pb::ADD);
    open.set_ranks_given(true);
    open.add_files()->set_path(path);
    open.mutable_files(0)->set_digest(path);
    ASSERT_OK_AND_ASSIGN(const pb::OpenJobResponse opened, worker->OpenJob(open));
    ASSERT_OK_AND_ASSIGN(const auto bytes, TraceShard({{"gemm", 100, 40}}).open());
    pb::ShardHeader header;
    *header.mutable_target() = opened.target();
    *header.mutable_source() = open.files(0);
    header.set_bytes(static_cast<int64_t>(bytes->size()));
    PieceReader pieces(*bytes);
    ASSERT_OK(worker->PutShard(header, [&] { return pieces.Next(); }));
    ASSERT_OK(worker->SealJob(opened.target()));
    while (!worker->WaitJob(opened.target()).value().merged()) {
    }
  }

  absl::StatusOr<RankKernels> Scan(const std::string& team = "owner",
                                   Admission* admission = nullptr) {
    ScriptedCaller caller({start_, request_});
    const absl::Status status = service_.Scan(team, admission, caller);
    EXPECT_EQ(caller.parts.size(), status.ok() ? 1U : 0U) << status;
    RETURN_IF_ERROR(status);
    return DecodeValue<RankKernels>(caller.parts.at(0));
  }

  TempFolder folder_;
  Store store_ = *Store::Open({.folder = folder_.path()});
  WorkerService service_{store_, {.build = "this"}};
  pb::ScanRequest start_;
  pb::ScanRequest request_;
};

TEST_F(PeerScansTest, ReadsOnlyTheJobsOfTheTeamThatIsNamed) {
  ASSERT_OK_AND_ASSIGN(const RankKernels rank, Scan());
  EXPECT_THAT(rank.kernels.at(0).durations, testing::ElementsAre(40));
  EXPECT_EQ(service_.counters().ranks_scanned_for_peers, 1);
  EXPECT_TRUE(absl::IsNotFound(Scan("other").status()));
}

TEST_F(PeerScansTest, RefusesAnotherBuild) {
  start_.mutable_start()->set_build("that");
  EXPECT_THAT(Scan(), FailsWith("another build"));
}

TEST_F(PeerScansTest, RefusesARevisionThatHasBeenSuperseded) {
  Push("second.csv");
  EXPECT_THAT(Scan(), FailsWith("another revision"));
}

TEST_F(PeerScansTest, RefusesRanksThatTheJobLacks) {
  request_.mutable_pieces(0)->set_first(UINT64_MAX);
  EXPECT_THAT(Scan(), FailsWith("outside its job"));
}

TEST_F(PeerScansTest, DeclinesAtOnceWhileItIsBusy) {
  Admission admission({.max_running = 1});
  ASSERT_OK(Scan("owner", &admission));
  const auto other_scan = admission.TryEnter("owner", {Lane::kPeerRanges, 1});
  EXPECT_THAT(Scan("owner", &admission), FailsWith("busy"));
}

}  // namespace
}  // namespace purlin
