// Background tasks that throw, summaries of an earlier version, dropped shards and quotas.
#include <atomic>
#include <filesystem>
#include <new>
#include <stdexcept>
#include <thread>

#include "analysis/summary/summary.h"
#include "base/piece_reader.h"
#include "base/strings.h"
#include "store/bundles.h"
#include "store/keys.h"
#include "store/quotas.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"
#include "tests/worker/hooked_catalogue.h"
#include "worker/dropped_shards.h"
#include "worker/intake.h"
#include "worker/revisions.h"
#include "worker/stored_answers.h"
#include "worker/task_runner.h"

namespace purlin {
namespace {

// Throws as often as its counters say.
class ThrowingDisk : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<NewFile>> Create(const std::string& path) override {
    if (--creations < 0) return FileSystem::Create(path);
    if (lacks_memory) throw std::bad_alloc();
    throw std::runtime_error("a library's fault");
  }
  absl::Status Remove(const std::string& path) override {
    if (--removals >= 0) throw std::bad_alloc();
    return FileSystem::Remove(path);
  }
  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) override {
    if (--listings >= 0) throw std::bad_alloc();
    return FileSystem::List(folder);
  }

  std::atomic<int> creations = 0;
  std::atomic<int> removals = 0;
  std::atomic<int> listings = 0;
  bool lacks_memory = true;
};

class TasksTest : public testing::Test {
 protected:
  absl::Status Push() {
    pb::OpenJobRequest request;
    request.set_name("job");
    pb::SourceFile& file = *request.add_files();
    file.set_path("trace.csv");
    file.set_digest("digest");
    ASSIGN_OR_RETURN(const pb::OpenJobResponse opened, OpenStoredJob(store_, jobs_, request, {}));
    ASSIGN_OR_RETURN(const auto bytes, TraceShard({{"gemm", 100, 40}, {"scan", 200, 7}}).open());
    pb::ShardHeader header;
    *header.mutable_target() = opened.target();
    *header.mutable_source() = file;
    header.set_bytes(static_cast<int64_t>(bytes->size()));
    PieceReader pieces(*bytes);
    RETURN_IF_ERROR(KeepShard(store_, jobs_, header, [&] { return pieces.Next(); }).status());
    return SealEpoch(jobs_, opened.target());
  }

  pb::JobRecord Record() { return jobs_.Find("job")->record; }
  absl::Status Merge() {
    ASSIGN_OR_RETURN(const Entry task, store_.catalogue->Get(keys::kMerges + Record().id()));
    return RunMergeTask(store_, task, "worker").status();
  }
  static void Await(const std::function<bool()>& condition) {
    while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }

  TempFolder folder_;
  ThrowingDisk disk_;
  Store store_ = *Store::Open({.folder = folder_.path(), .files = &disk_});
  HookedCatalogue& catalogue_ = HookedCatalogue::Wrap(store_);
  BundleMembers members_;
  TeamJobs jobs_{*store_.catalogue, "team"};
  WorkerCounters counters_;
  std::counting_semaphore<> turns_{2};
  StoredSummaries summaries_{store_, counters_, turns_};
};

TEST_F(TasksTest, EveryTaskOutlivesAFailedAllocation) {
  ASSERT_OK(Push());
  disk_.creations = disk_.listings = 1;
  std::atomic<int> reports = 0;
  const TaskRunner runner(store_, summaries_, counters_, {}, [&](const auto&, const auto&) {
    ++reports;
    throw std::bad_alloc();
  });
  Await([&] { return counters_.merges_done == 1; });
  EXPECT_EQ(reports, 3);
  EXPECT_EQ(Record().revision().launches(), 2);

  disk_.removals = 1;
  ASSERT_OK(jobs_.Remove("job"));
  Await([&] { return store_.catalogue->List(keys::kSweeps, "", 1)->empty(); });
  EXPECT_THAT(*store_.files->ListJobIds(), testing::IsEmpty());
}

TEST_F(TasksTest, AMergeThatNeverHasMemoryFailsItsJob) {
  ASSERT_OK(Push());
  disk_.creations = 100;
  int retries = 0;
  while (!Merge().ok()) ++retries;
  EXPECT_EQ(retries, 9);
  EXPECT_EQ(Record().error(), "out of memory");
}

TEST_F(TasksTest, AnyOtherExceptionFailsTheJobAtOnce) {
  ASSERT_OK(Push());
  disk_.creations = 1;
  disk_.lacks_memory = false;
  ASSERT_OK(Merge());
  EXPECT_THAT(Record().error(), testing::HasSubstr("a library's fault"));
}

TEST_F(TasksTest, AnEarlierSummaryAndItsCountsAreMadeAgainOnce) {
  ASSERT_OK(Push());
  ASSERT_OK(Merge());
  pb::Summary earlier = *store_.files->ReadSummary(Record());
  earlier.set_version(kSummaryVersion - 1);
  earlier.mutable_ranks(0)->set_launches(99);
  ASSERT_OK(store_.files->ReplaceSummary(Record(), earlier));
  pb::JobRecord job = Record();
  CountRevision(earlier, *job.mutable_revision());
  ASSERT_OK(store_.catalogue->Commit(
      Transaction().Put(keys::Job(job.team(), job.id()), job.SerializeAsString())));
  store_.results->Drop(job.id());

  const TaskRunner runner(store_, summaries_, counters_, {}, [](const auto&, const auto&) {});
  Await([&] { return Record().revision().launches() == 2; });
  store_.results->Drop(job.id());
  EXPECT_EQ(summaries_.Read(Record())->ranks(0).launches(), 2);
  EXPECT_EQ(counters_.summaries_remade, 1);
}

TEST_F(TasksTest, AnEarlierSummaryIsMadeAgainBeforeTheShardsGoAndNeverAfter) {
  ASSERT_OK(Push());
  ASSERT_OK(Merge());
  const auto make_earlier = [&] {
    pb::JobRecord job = Record();
    pb::Summary earlier = *store_.files->ReadSummary(job);
    earlier.set_version(kSummaryVersion - 1);
    earlier.mutable_ranks(0)->set_launches(99);
    ASSERT_OK(store_.files->ReplaceSummary(job, earlier));
    CountRevision(earlier, *job.mutable_revision());
    ASSERT_OK(store_.catalogue->Commit(
        Transaction().Put(keys::Job(job.team(), job.id()), job.SerializeAsString())));
    store_.results->Drop(job.id());
  };
  make_earlier();
  ASSERT_OK_AND_ASSIGN(const bool dropped, DropShards(store_, summaries_, members_, Record()));
  EXPECT_TRUE(dropped);
  ASSERT_OK(store_.files->SweepMerged(Record()));
  EXPECT_THAT(*store_.files->ListFiles(Record().id()), testing::SizeIs(2));
  EXPECT_EQ(summaries_.Read(Record())->ranks(0).launches(), 2);

  // As a later release finds it.
  make_earlier();
  EXPECT_THAT(*ListOutdatedJobs(*store_.catalogue), testing::IsEmpty());
  EXPECT_EQ(summaries_.Read(Record())->ranks(0).launches(), 99);
  EXPECT_EQ(counters_.summaries_remade, 1);
}

TEST_F(TasksTest, ShardsStayIfOneIsDamagedOrTheJobHasJoinedABundle) {
  ASSERT_OK(Push());
  ASSERT_OK(Merge());
  pb::PutBundleRequest request;
  request.mutable_bundle()->set_name("mix");
  pb::BundleRecord::Member& member = *request.mutable_bundle()->add_members();
  member.set_name("job");
  member.set_job("job");
  member.set_weight(1);
  const pb::JobRecord listed = Record();
  const std::string shard = (*store_.files->ReadManifest(listed)->begin()).file();
  const std::string path = store_.files->store().PathOnDisk(
      StrCat("jobs/", listed.id().substr(0, 2), "/", listed.id(), "/", shard));
  std::filesystem::rename(path, path + ".away");
  EXPECT_FALSE(DropShards(store_, summaries_, members_, listed).ok());
  std::filesystem::rename(path + ".away", path);
  // It joins after its team's bundles have been listed, and just before the commit.
  bool joined = false;
  catalogue_.before_commit = [&](const Transaction& transaction) {
    const bool drops = transaction.writes.contains(keys::kSweeps + listed.id());
    return drops && !std::exchange(joined, true) ? PutBundle(jobs_, request) : absl::OkStatus();
  };
  ASSERT_OK_AND_ASSIGN(const bool dropped, DropShards(store_, summaries_, members_, listed));
  EXPECT_FALSE(dropped);
  EXPECT_FALSE(Record().revision().has_shards_dropped());
}

TEST_F(TasksTest, AQueryNoticesShardsThatGoJustBeforeItPinsTheirJob) {
  ASSERT_OK(Push());
  ASSERT_OK(Merge());
  const pb::JobRecord listed = Record();
  bool dropped = false;
  catalogue_.after_get = [&](const std::string& key) {
    if (key != keys::Job(listed.team(), listed.id()) || std::exchange(dropped, true)) return;
    ASSERT_OK(DropShards(store_, summaries_, members_, listed));
    ASSERT_FALSE(store_.files->IsPinned(listed.id()));
    ASSERT_OK(store_.files->SweepMerged(Record()));
  };
  StoredAnswers answers(store_, "build", counters_);
  const Query query = {.command = "report", .sources = {{Source::Kind::kJob, "job"}}};
  EXPECT_THAT(answers.Analyze(jobs_, query), FailsWith("dropped for their age"));
  EXPECT_THAT(*store_.damage->List(), testing::IsEmpty());
}

TEST_F(TasksTest, AQuotaCountsUnmergedShardsAndUploadsUnderWay) {
  ASSERT_OK(Push());
  const int64_t stored = UsageOfTeams(*store_.catalogue, "team")->at("team").bytes;
  ASSERT_OK(Merge());
  EXPECT_EQ(stored, Record().revision().bytes());
  pb::Quota quota;
  quota.set_team("team");
  quota.set_max_bytes(stored + 100);
  ASSERT_OK(SetQuota(*store_.catalogue, quota));
  QuotaGuard guard(*store_.catalogue);
  ASSERT_OK(guard.Reserve("team", 60));
  EXPECT_THAT(guard.Reserve("team", 41), FailsWith("no room for 41"));
  ASSERT_OK(guard.Check("team", 40));
  ASSERT_OK(guard.Check("other", 1000));
  guard.Settle("team", 60, /*kept=*/false);
  ASSERT_OK(guard.Reserve("team", 100));
}

TEST_F(TasksTest, AJobLeavesMoreBundlesThanOneTransactionHolds) {
  ASSERT_OK(Push());
  pb::PutBundleRequest request;
  pb::BundleRecord::Member& member = *request.mutable_bundle()->add_members();
  member.set_name("job");
  member.set_job("job");
  member.set_weight(1);
  for (int i = 0; i < 300; ++i) {
    request.mutable_bundle()->set_name(StrCat("bundle", i));
    ASSERT_OK(PutBundle(jobs_, request));
  }
  ASSERT_OK(jobs_.Remove("job"));
  EXPECT_THAT(*ListBundles(jobs_), testing::IsEmpty());
}

TEST_F(TasksTest, ABundleThatAnEarlierReleaseLeftBrokenAnswersWithAWarning) {
  ASSERT_OK(Push());
  ASSERT_OK(Merge());
  pb::BundleRecord bundle;
  bundle.add_members()->set_job("gone");
  bundle.add_members()->set_job("job");
  ASSERT_OK(store_.catalogue->Commit(
      Transaction().Put(keys::Bundle("team", "mix"), bundle.SerializeAsString())));
  ASSERT_OK_AND_ASSIGN(const auto source, ResolveSource(jobs_, {Source::Kind::kBundle, "mix"}));
  EXPECT_EQ(source.members.size(), 1);
  EXPECT_THAT(source.warnings, testing::ElementsAre(testing::HasSubstr("'gone'")));
}

}  // namespace
}  // namespace purlin
