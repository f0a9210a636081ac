// The limits of an agent's token, also for a caller that does not keep to the plan of its push.
#include "worker/agent_limits.h"

#include "base/piece_reader.h"
#include "store/keys.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"
#include "worker/intake.h"
#include "worker/revisions.h"
#include "worker/sealer.h"

namespace purlin {
namespace {

class AgentLimitsTest : public testing::Test {
 protected:
  enum Sender { kPerson, kAgent };

  static pb::SourceFile Trace(const std::string& path, int rank = 0) {
    pb::SourceFile file;
    file.set_rank(rank);
    file.set_path(path);
    file.set_digest("of " + path);
    file.set_role(pb::ShardInfo::LAUNCHES);
    return file;
  }

  static pb::SourceFile Pass(const std::string& path, const std::string& digest) {
    pb::SourceFile file = Trace(path);
    file.set_digest(digest);
    file.set_role(pb::ShardInfo::RERUN);
    return file;
  }

  absl::Status Open(Sender sender, const std::vector<pb::SourceFile>& files) {
    pb::OpenJobRequest request;
    request.set_name("job");
    request.set_existing(pb::ADD);
    request.set_ranks_given(true);
    request.set_server_seals(sender == kAgent);
    request.set_agent_token(sender == kAgent);
    request.mutable_files()->Add(files.begin(), files.end());
    return OpenStoredJob(store_, jobs_, request, std::chrono::hours(1)).status();
  }

  pb::JobEpoch OpenEpoch(Sender sender) {
    pb::JobEpoch target;
    target.set_job_id(Record().id());
    target.set_epoch(Record().sealed_epoch() + 1);
    target.set_agent_token(sender == kAgent);
    return target;
  }

  absl::StatusOr<bool> Put(Sender sender, const pb::SourceFile& file, bool holds_trace = false) {
    const std::vector<TestLaunch> launches = {{"gemm", 100, 40, {{"SQ_WAVES", 1}}}};
    holds_trace |= file.role() == pb::ShardInfo::LAUNCHES;
    ASSIGN_OR_RETURN(const auto bytes,
                     (holds_trace ? TraceShard({{"gemm", 100, 40}}) : PassShard(launches)).open());
    pb::ShardHeader header;
    *header.mutable_target() = OpenEpoch(sender);
    *header.mutable_source() = file;
    header.set_bytes(static_cast<int64_t>(bytes->size()));
    PieceReader pieces(*bytes);
    return KeepShard(store_, jobs_, header, [&] { return pieces.Next(); });
  }

  absl::Status SealAndMerge(Sender sender) {
    RETURN_IF_ERROR(SealEpoch(jobs_, OpenEpoch(sender)));
    return store_.catalogue->ForEach(keys::kMerges, [&](const Entry& task) {
      return RunMergeTask(store_, task, "worker").status();
    });
  }

  absl::Status Push(Sender sender, const std::vector<pb::SourceFile>& files) {
    RETURN_IF_ERROR(Open(sender, files));
    for (const pb::SourceFile& file : files) RETURN_IF_ERROR(Put(sender, file).status());
    return SealAndMerge(sender);
  }

  // Takes out what release ec0b0e5 did not write.
  absl::Status StoreAsReleased() {
    pb::JobRecord job = Record();
    job.clear_begun_by_agents();
    Transaction change;
    change.Put(keys::Job("team", job.id()), job.SerializeAsString())
        .DeletePrefix(keys::OfferedTraces(job.id()));
    return store_.catalogue->Commit(change).status();
  }

  pb::JobRecord Record() { return jobs_.Find("job")->record; }
  size_t Offers() {
    return store_.catalogue->List(keys::OfferedTraces(Record().id()), "", 999)->size();
  }

  TempFolder folder_;
  Store store_ = *Store::Open({.folder = folder_.path()});
  TeamJobs jobs_{*store_.catalogue, "team"};
};

TEST_F(AgentLimitsTest, NoStepOfAPushTouchesAPersonsOpenJob) {
  ASSERT_OK(Open(kPerson, {Trace("a"), Trace("b", 1)}));
  ASSERT_OK(Put(kPerson, Trace("a")));
  const int64_t version = jobs_.Find("job")->entry.version;
  EXPECT_TRUE(absl::IsAlreadyExists(Open(kAgent, {Trace("b", 1)})));
  EXPECT_TRUE(absl::IsPermissionDenied(Put(kAgent, Pass("p", "1")).status()));
  EXPECT_TRUE(absl::IsPermissionDenied(SealEpoch(jobs_, OpenEpoch(kAgent))));
  pb::FinishRanksRequest finish;
  finish.set_job_id(Record().id());
  finish.add_ranks(0);
  finish.set_agent_token(true);
  EXPECT_TRUE(absl::IsPermissionDenied(FinishRanks(jobs_, finish)));
  ASSERT_OK(Open(kAgent, {Trace("a")}));
  EXPECT_FALSE(store_.catalogue->Get(keys::kQuiet + Record().id())->exists());
  EXPECT_EQ(jobs_.Find("job")->entry.version, version);
}

TEST_F(AgentLimitsTest, AShardThatThePlanLacksNeitherReplacesNorInflates) {
  ASSERT_OK(Push(kAgent, {Trace("a"), Pass("p", "1")}));
  ASSERT_OK(Open(kAgent, {Trace("late", 1)}));
  EXPECT_THAT(Put(kAgent, Pass("p", "2")).status(), FailsWith("replaces none"));
  EXPECT_THAT(Put(kAgent, Trace("b")).status(), FailsWith("traces together"));
  EXPECT_THAT(Put(kAgent, Pass("b", "3"), /*holds_trace=*/true).status(), FailsWith("role"));
  EXPECT_FALSE(Put(kAgent, Trace("a")).value_or(true));
  ASSERT_OK(Put(kAgent, Trace("late", 1)));
  ASSERT_OK(Put(kAgent, Pass("further", "4")));
  ASSERT_OK(SealAndMerge(kAgent));
  EXPECT_EQ(Record().revision().shards(), 4);
  EXPECT_EQ(Record().revision().launches(), 2);
  EXPECT_EQ(Offers(), 0);
}

TEST_F(AgentLimitsTest, TracesOfferedTogetherMayArriveAcrossASealing) {
  ASSERT_OK(Open(kAgent, {Trace("a"), Trace("b")}));
  ASSERT_OK(Put(kAgent, Trace("a")));
  ASSERT_OK(SealAndMerge(kAgent));
  EXPECT_TRUE(absl::IsAlreadyExists(Open(kAgent, {Trace("a"), Trace("b"), Trace("c")})));
  ASSERT_OK(Push(kAgent, {Trace("a"), Trace("b")}));
  EXPECT_EQ(Record().revision().shards(), 2);
  EXPECT_TRUE(absl::IsAlreadyExists(Open(kAgent, {Trace("a"), Trace("b"), Trace("c")})));
}

TEST_F(AgentLimitsTest, OfTwoOffersForARankOnlyOneIsKept) {
  ASSERT_OK(Open(kAgent, {Trace("a")}));
  ASSERT_OK(Open(kAgent, {Trace("b")}));
  ASSERT_OK(Put(kAgent, Trace("b")));
  EXPECT_FALSE(Put(kAgent, Trace("a")).ok());
  EXPECT_TRUE(absl::IsAlreadyExists(Open(kAgent, {Trace("a")})));
}

TEST_F(AgentLimitsTest, APushMayHaveMoreRanksThanATransactionHasKeys) {
  std::vector<pb::SourceFile> files;
  files.reserve(2 * kMaxOperations);
  for (size_t rank = 0; rank < 2 * kMaxOperations; ++rank)
    files.push_back(Trace("a", static_cast<int>(rank)));
  ASSERT_OK(Open(kAgent, files));
  EXPECT_EQ(Offers(), files.size());
  ASSERT_OK(Put(kAgent, files.back()));
}

TEST_F(AgentLimitsTest, ADeliveryThatTheReleaseBeganGoesOnEvenAfterAPersonsLabel) {
  ASSERT_OK(Open(kAgent, {Trace("a"), Trace("b")}));
  ASSERT_OK(Put(kAgent, Trace("a")));
  ASSERT_OK(StoreAsReleased());
  ASSERT_OK(Push(kAgent, {Trace("a"), Trace("b")}));
  ASSERT_OK(StoreAsReleased());
  pb::OpenJobRequest label;
  label.set_name("job");
  label.set_existing(pb::ADD);
  SetProperty(*label.mutable_settings()->mutable_labels(), "case", "large");
  ASSERT_OK(OpenStoredJob(store_, jobs_, label, std::chrono::hours(1)));
  ASSERT_OK(Push(kAgent, {Trace("late", 1)}));
  EXPECT_EQ(Record().revision().ranks(), 2);
}

}  // namespace
}  // namespace purlin
