// What a worker keeps when the power, the disk, a shard or the worker itself fails.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "analysis/summary/summary.h"
#include "base/file_descriptor.h"
#include "base/piece_reader.h"
#include "store/backup.h"
#include "store/bundles.h"
#include "store/keys.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"
#include "tests/worker/hooked_catalogue.h"
#include "tests/worker/power_cut.h"
#include "worker/claim.h"
#include "worker/clean_up.h"
#include "worker/intake.h"
#include "worker/revisions.h"
#include "worker/sealer.h"
#include "worker/shard_records.h"
#include "worker/stored_shards.h"
#include "worker/worker_service.h"

namespace purlin {
namespace {

constexpr int kRanks = 3;

ShardRef ShardOfRank(int rank) { return TraceShard({{"gemm", 100, 40 + rank}, {"scan", 200, 7}}); }

// One job in a store, driven step by step with no threads.
class Job {
 public:
  explicit Job(const Store& store) : store_(store), jobs_(*store.catalogue, "team") {}

  absl::StatusOr<pb::OpenJobResponse> Open(bool by_agents = false) {
    pb::OpenJobRequest request;
    request.set_name("job");
    request.set_server_seals(by_agents);
    request.mutable_settings()->set_expected_ranks(kRanks);
    for (int rank = 0; rank < kRanks; ++rank) *request.add_files() = FileOf(rank);
    ASSIGN_OR_RETURN(pb::OpenJobResponse opened, OpenStoredJob(store_, jobs_, request, {}));
    target_ = opened.target();
    return opened;
  }

  absl::Status Put(int rank) {
    ASSIGN_OR_RETURN(const auto bytes, ShardOfRank(rank).open());
    pb::ShardHeader header;
    *header.mutable_target() = target_;
    *header.mutable_source() = FileOf(rank);
    header.set_bytes(static_cast<int64_t>(bytes->size()));
    PieceReader pieces(*bytes);
    return KeepShard(store_, jobs_, header, [&] { return pieces.Next(); }).status();
  }

  absl::Status PushAll() {
    ASSIGN_OR_RETURN(const pb::OpenJobResponse opened, Open());
    for (const uint32_t rank : opened.wanted()) RETURN_IF_ERROR(Put(static_cast<int>(rank)));
    return SealEpoch(jobs_, target_);
  }

  absl::Status Finish(int rank) {
    pb::FinishRanksRequest request;
    request.set_job_id(target_.job_id());
    request.add_ranks(rank);
    return FinishRanks(jobs_, request);
  }

  Entry Task(const char* kind = keys::kMerges) {
    return *store_.catalogue->Get(kind + Record().id());
  }
  absl::StatusOr<MergeOutcome> Merge(const std::string& worker = "worker") {
    return Task().exists() ? RunMergeTask(store_, Task(), worker) : MergeOutcome();
  }
  pb::JobRecord Record() { return jobs_.Find("job")->record; }
  pb::Summary Summary() { return store_.files->ReadSummary(Record()).value_or(pb::Summary()); }

  void ExpectWhole() {
    std::vector<RankShards> ranks(kRanks);
    for (int rank = 0; rank < kRanks; ++rank) ranks[rank] = RankOf(rank, {ShardOfRank(rank)});
    Workload workload = WorkloadOf(ranks);
    workload.jobs[0].expected_ranks = kRanks;
    EXPECT_EQ(Summary().DebugString(),
              SummarizeWorkload(workload)->jobs(0).summary().DebugString());
  }

 private:
  static pb::SourceFile FileOf(int rank) {
    pb::SourceFile file;
    file.set_rank(rank);
    file.set_path("trace.csv");
    file.set_digest(StrCat("digest", rank));
    return file;
  }

  const Store& store_;
  TeamJobs jobs_;
  pb::JobEpoch target_;
};

TEST(FaultsTest, NoAcknowledgedStepIsLostWithThePower) {
  const TempFolder folder;
  const std::string root = folder.path() + "/data";
  PowerCut disk(root);
  ASSERT_OK_AND_ASSIGN(
      const Store store,
      Store::Open({.folder = root, .files = &disk, .catalogue_env = disk.catalogue_env()}));
  Job job(store);
  int cuts = 0;
  const auto cut_power = [&](int acknowledged, std::string_view state) {
    const std::string after = StrCat(folder.path(), "/after", cuts++);
    SCOPED_TRACE(after);
    disk.CopySurvivors(after);
    ASSERT_OK_AND_ASSIGN(const Store restarted, Store::Open({.folder = after}));
    Job again(restarted);
    ASSERT_OK_AND_ASSIGN(const pb::OpenJobResponse opened, again.Open());
    EXPECT_EQ(opened.wanted_size(), kRanks - acknowledged);
    EXPECT_EQ(StateOf(again.Record()), state);
    ASSERT_OK(again.PushAll());
    ASSERT_OK(again.Merge());
    again.ExpectWhole();
  };
  ASSERT_OK(job.Open());
  for (int rank = 0; rank < kRanks; ++rank) {
    ASSERT_OK(job.Put(rank));
    cut_power(rank + 1, "open");
  }
  ASSERT_OK(job.PushAll());
  cut_power(kRanks, "merging");
  ASSERT_OK(job.Merge());
  cut_power(kRanks, "done");
}

class FaultyDisk : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<NewFile>> Create(const std::string& path) override {
    if (before_create) RETURN_IF_ERROR(std::exchange(before_create, nullptr)());
    if (path.ends_with(".shard")) shards.push_back(path);
    return FileSystem::Create(path);
  }

  absl::StatusOr<std::shared_ptr<const ByteSource>> Open(const std::string& path) override {
    if (path == deadly) _exit(kCrashed);
    return FileSystem::Open(path);
  }

  static constexpr int kCrashed = 99;
  std::function<absl::Status()> before_create;  // once
  std::vector<std::string> shards;
  std::string deadly;
};

class FaultyDiskTest : public testing::Test {
 protected:
  TempFolder folder_;
  FaultyDisk disk_;
  Store store_ = *Store::Open({.folder = folder_.path(), .files = &disk_});
  Job job_{store_};
};

TEST_F(FaultyDiskTest, AFullDiskOnlyDelaysAShardOrAMerge) {
  const auto full = [] { return SystemError(ENOSPC, "disk"); };
  disk_.before_create = full;
  EXPECT_TRUE(absl::IsResourceExhausted(job_.PushAll()));
  ASSERT_OK(job_.PushAll());
  for (int attempt = 0; attempt < 40; ++attempt) {
    disk_.before_create = full;
    EXPECT_THAT(job_.Merge(), FailsWith("No space"));
  }
  EXPECT_EQ(StateOf(job_.Record()), "merging");
  ASSERT_OK(job_.Merge());
  job_.ExpectWhole();
}

TEST_F(FaultyDiskTest, AWorkerThatStalledCannotOverwriteItsSuccessor) {
  ASSERT_OK(job_.PushAll());
  std::string successors;
  disk_.before_create = [&]() -> absl::Status {
    EXPECT_FALSE(job_.Merge("successor")->worked) << "the claim still stands";
    RETURN_IF_ERROR(store_.catalogue->Commit(Transaction().DeletePrefix(keys::kClaims)).status());
    successors = job_.Merge("successor")->job->revision().stem();
    return absl::OkStatus();
  };
  ASSERT_OK_AND_ASSIGN(const MergeOutcome late, job_.Merge("stalled"));
  EXPECT_FALSE(late.job.has_value());
  EXPECT_EQ(job_.Record().revision().stem(), successors);
  ASSERT_OK(RunSweepTask(store_, job_.Task(keys::kSweeps)));
  EXPECT_EQ(store_.files->ListFiles(job_.Record().id())->size(), kRanks + 2);
  job_.ExpectWhole();
}

TEST_F(FaultyDiskTest, CleanUpWaitsForABackup) {
  ASSERT_OK(job_.PushAll());
  ASSERT_OK(job_.Merge());
  const std::string id = job_.Record().id();
  ASSERT_OK(store_.catalogue->Commit(Transaction().Put(StrCat(keys::kBackups, "b"), "")));
  ASSERT_OK(TeamJobs(*store_.catalogue, "team").Remove("job"));
  ASSERT_OK(RunSweepTask(store_, *store_.catalogue->Get(keys::kSweeps + id)));
  EXPECT_EQ(store_.files->ListFiles(id)->size(), kRanks + 2);
  ASSERT_OK(store_.catalogue->Commit(Transaction().DeletePrefix(keys::kBackups)));
  ASSERT_OK(RunSweepTask(store_, *store_.catalogue->Get(keys::kSweeps + id)));
  EXPECT_THAT(*store_.files->ListFiles(id), testing::IsEmpty());
}

TEST_F(FaultyDiskTest, CleanUpResumesAfterABackupThoughACommitFails) {
  bool stumbled = false;
  HookedCatalogue::Wrap(store_).before_commit = [&](const Transaction& transaction) {
    const bool deletes = !transaction.writes.begin()->second;
    return deletes && !std::exchange(stumbled, true) ? absl::UnavailableError("no leader")
                                                     : absl::OkStatus();
  };
  ASSERT_OK(SendBackup(store_, [](const pb::BackupPart&) { return absl::OkStatus(); }));
  EXPECT_THAT(*store_.catalogue->List(keys::kBackups, "", 1), testing::IsEmpty());
}

TEST_F(FaultyDiskTest, AgentsJobsAreSealedWhenCompleteOrQuiet) {
  Sealer patient(*store_.catalogue, std::chrono::hours(1));
  ASSERT_OK(job_.Open(/*by_agents=*/true));
  for (int rank = 0; rank < 2; ++rank) {
    ASSERT_OK(job_.Put(rank));
    ASSERT_OK(job_.Finish(rank));
    ASSERT_OK(job_.Finish(rank));
    EXPECT_FALSE(*patient.Round());
  }
  EXPECT_TRUE(*Sealer(*store_.catalogue, {}).Round());
  EXPECT_TRUE(absl::IsAborted(job_.Put(2)));
  ASSERT_OK(job_.Merge());
  EXPECT_EQ(job_.Record().revision().ranks(), 2);

  ASSERT_OK(job_.Open(/*by_agents=*/true));
  ASSERT_OK(job_.Put(2));
  EXPECT_FALSE(*patient.Round());
  ASSERT_OK(job_.Finish(2));
  EXPECT_TRUE(*patient.Round());
  ASSERT_OK(job_.Merge());
  job_.ExpectWhole();
}

TEST_F(FaultyDiskTest, AWorkerWithNoRoomForUploadsPushesBack) {
  WorkerService service(store_, {.max_uploads = 0});
  EXPECT_TRUE(absl::IsResourceExhausted(service.ForTeam("team")->PutShard({}, [] { return ""; })));
}

// Each attempt is a process of its own, which reading one of the shards ends.
TEST(FaultsTest, AShardThatCrashesTheMergeIsSetAside) {
  const TempFolder folder;
  const auto in_child = [&](bool first) {
    const pid_t child = fork();
    if (child == 0) {
      FaultyDisk disk;
      const Store store = *Store::Open({.folder = folder.path(), .files = &disk});
      Job job(store);
      if (first && job.PushAll().ok()) folder.Write("deadly", disk.shards[1]);
      disk.deadly = *ReadWholeFile(folder.path() + "/deadly", 4096);
      _exit(job.Merge().ok() ? 0 : 1);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
  };
  int crashes = 0;
  while (crashes < 20 && in_child(crashes == 0) == FaultyDisk::kCrashed) ++crashes;
  EXPECT_EQ(crashes, 6);

  ASSERT_OK_AND_ASSIGN(const Store store, Store::Open({.folder = folder.path()}));
  const pb::Summary summary = Job(store).Summary();
  ASSERT_EQ(summary.skips_size(), 1);
  EXPECT_THAT(summary.skips(0).detail(), testing::HasSubstr("set aside"));
  EXPECT_EQ(summary.kernels(0).count(), kRanks - 1);

  const pb::JobRecord job = Job(store).Record();
  EXPECT_FALSE(ShardsAreIntact(store, job, *ReadShards(store, job, 1))) << "--replace must work";
}

}  // namespace

}  // namespace purlin
