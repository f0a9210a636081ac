// Pushes that meet one another, and the ages of what they leave.
#include "worker/intake.h"

#include "base/piece_reader.h"
#include "store/keys.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"
#include "worker/clean_up.h"
#include "worker/revisions.h"

namespace purlin {
namespace {

constexpr std::chrono::hours kLong(10);

class IntakeTest : public testing::Test {
 protected:
  static pb::OpenJobRequest Request(pb::Existing existing, int rank, const std::string& digest) {
    pb::OpenJobRequest request;
    request.set_name("job");
    request.set_existing(existing);
    request.set_ranks_given(true);
    pb::SourceFile& file = *request.add_files();
    file.set_rank(rank);
    file.set_path("trace.csv");
    file.set_digest(digest);
    return request;
  }

  absl::StatusOr<pb::JobEpoch> Open(const pb::OpenJobRequest& request) {
    ASSIGN_OR_RETURN(const auto opened, OpenStoredJob(store_, jobs_, request, kLong));
    return opened.target();
  }

  absl::Status Put(const pb::OpenJobRequest& request, const pb::JobEpoch& target) {
    ASSIGN_OR_RETURN(const auto bytes, TraceShard({{"gemm", 100, 40}}).open());
    pb::ShardHeader header;
    *header.mutable_target() = target;
    *header.mutable_source() = request.files(0);
    header.set_bytes(static_cast<int64_t>(bytes->size()));
    PieceReader pieces(*bytes);
    return KeepShard(store_, jobs_, header, [&] { return pieces.Next(); }).status();
  }

  absl::Status Push(const pb::OpenJobRequest& request) {
    ASSIGN_OR_RETURN(const pb::JobEpoch target, Open(request));
    RETURN_IF_ERROR(Put(request, target));
    return SealEpoch(jobs_, target);
  }

  absl::Status Merge() {
    return store_.catalogue->ForEach(keys::kMerges, [&](const Entry& task) {
      return RunMergeTask(store_, task, "worker").status();
    });
  }

  // Moves the times in every job's record back to 1970.
  absl::Status Age() {
    return store_.catalogue->ForEach(keys::kJobs, [&](const Entry& entry) {
      pb::JobRecord job = *ParseEntry<pb::JobRecord>(entry);
      job.set_created(1);
      job.set_changed(1);
      return store_.catalogue->Commit(Transaction().Put(entry.key, job.SerializeAsString()))
          .status();
    });
  }

  void SetUp() override {
    ASSERT_OK(Push(Request(pb::REFUSE, 0, "old")));
    ASSERT_OK(Merge());
    old_id_ = Record().id();
  }

  pb::JobRecord Record(const std::string& name = "job") { return jobs_.Find(name)->record; }

  TempFolder folder_;
  Store store_ = *Store::Open({.folder = folder_.path()});
  TeamJobs jobs_{*store_.catalogue, "team"};
  std::string old_id_;
};

TEST_F(IntakeTest, AnAdditionWaitsForAReplacementAndThenJoinsIt) {
  ASSERT_OK(Open(Request(pb::REPLACE, 0, "new")));
  EXPECT_TRUE(absl::IsUnavailable(Push(Request(pb::ADD, 1, "late"))));
  ASSERT_OK(Push(Request(pb::REPLACE, 0, "new")));
  ASSERT_OK(Push(Request(pb::ADD, 1, "late")));
  ASSERT_OK(Merge());
  EXPECT_NE(Record().id(), old_id_);
  EXPECT_EQ(Record().revision().ranks(), 2);
}

TEST_F(IntakeTest, AnAdditionDropsAnAbandonedOrFailedReplacement) {
  ASSERT_OK_AND_ASSIGN(const pb::JobEpoch abandoned, Open(Request(pb::REPLACE, 0, "new")));
  ASSERT_OK(Age());
  ASSERT_OK(Push(Request(pb::ADD, 1, "late")));
  EXPECT_TRUE(absl::IsNotFound(SealEpoch(jobs_, abandoned)));

  ASSERT_OK(SealEpoch(jobs_, *Open(Request(pb::REPLACE, 0, "never sent"))));
  ASSERT_OK(Merge());
  EXPECT_EQ(StateOf(ListReplacements(*store_.catalogue)->at(0)), "failed");
  ASSERT_OK(Push(Request(pb::ADD, 2, "later")));
  ASSERT_OK(Merge());
  EXPECT_EQ(Record().id(), old_id_);
  EXPECT_EQ(Record().revision().ranks(), 3);
  EXPECT_TRUE(ListReplacements(*store_.catalogue)->empty());
}

TEST_F(IntakeTest, AnIdleReplacementIsDroppedAndThenShieldsNoJob) {
  ASSERT_OK(Open(Request(pb::REPLACE, 0, "new")));
  EXPECT_EQ(*DropIdleReplacements(*store_.catalogue, kLong), 0);
  ASSERT_OK(Age());
  EXPECT_EQ(*RemoveOldJobs(*store_.catalogue, kLong), 0);
  EXPECT_EQ(*DropIdleReplacements(*store_.catalogue, kLong), 1);
  EXPECT_EQ(*RemoveOldJobs(*store_.catalogue, kLong), 1);
}

TEST_F(IntakeTest, RetentionCountsFromTheLastChange) {
  const pb::OpenJobRequest late = Request(pb::ADD, 1, "late");
  ASSERT_OK(Age());
  ASSERT_OK_AND_ASSIGN(const pb::JobEpoch target, Open(late));
  EXPECT_EQ(*RemoveOldJobs(*store_.catalogue, kLong), 0) << "just opened";
  ASSERT_OK(Age());
  ASSERT_OK(Put(late, target));
  EXPECT_EQ(*RemoveOldJobs(*store_.catalogue, kLong), 0) << "in mid-upload";
  ASSERT_OK(SealEpoch(jobs_, target));
  ASSERT_OK(Merge());
  EXPECT_EQ(*RemoveOldJobs(*store_.catalogue, kLong), 0) << "just sealed";
  ASSERT_OK(Age());
  EXPECT_EQ(*RemoveOldJobs(*store_.catalogue, kLong), 1);
}

TEST_F(IntakeTest, OfAgentsFiguresTheLargerHoldsAndSmallRisesWriteNothing) {
  int rank = 0;
  const auto state = [&](double hours, int ranks) {
    pb::OpenJobRequest request = Request(pb::ADD, ++rank, "any");
    request.set_name("agents");
    request.set_server_seals(true);
    request.mutable_settings()->set_gpu_hours(hours);
    request.mutable_settings()->set_expected_ranks(ranks);
    ASSERT_OK(Open(request));
  };
  state(0.2, 8);
  state(20, 16);
  const int64_t version = jobs_.Find("agents")->entry.version;
  state(20.1, 16);
  state(3, 8);
  EXPECT_EQ(jobs_.Find("agents")->entry.version, version);
  EXPECT_EQ(Record("agents").settings().gpu_hours(), 20);
  EXPECT_EQ(Record("agents").settings().expected_ranks(), 16);
}

}  // namespace
}  // namespace purlin
