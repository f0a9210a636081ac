// A job of several ranges of ranks, driven step by step with no threads of its own.
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <numeric>

#include "analysis/summary/diagnosed_summary.h"
#include "base/file_descriptor.h"
#include "base/piece_reader.h"
#include "store/keys.h"
#include "tests/analysis/ranks/lockstep.h"
#include "tests/support/testing.h"
#include "worker/clean_up.h"
#include "worker/intake.h"
#include "worker/partial_file.h"
#include "worker/partials.h"
#include "worker/range_watch.h"
#include "worker/revisions.h"
#include "worker/sealer.h"
#include "worker/shard_records.h"

namespace purlin {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr int kRanksOfThreeRanges = 70;
constexpr int kStoppedByShard = 98;

std::vector<int> RanksFrom(int first, int end) {
  std::vector<int> ranks(end - first);
  std::iota(ranks.begin(), ranks.end(), first);
  return ranks;
}

class WatchedDisk : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<NewFile>> Create(const std::string& path) override {
    if (!refused.empty() && path.ends_with(refused)) return SystemError(ENOSPC, "disk");
    if (IsPartialFile(path) && before_partial) std::exchange(before_partial, nullptr)();
    if (path.ends_with(".shard")) shards.push_back(path);
    return FileSystem::Create(path);
  }
  absl::StatusOr<std::shared_ptr<const ByteSource>> Open(const std::string& path) override {
    if (path == deadly) _exit(kStoppedByShard);
    if (path.ends_with(".shard")) ++shards_opened;
    return FileSystem::Open(path);
  }

  std::string refused;                   // a suffix
  std::function<void()> before_partial;  // once
  std::string deadly;
  std::vector<std::string> shards;
  std::atomic<int> shards_opened = 0;
};

// Its ranks wait for a slow one in every step.
class RangedJob {
 public:
  explicit RangedJob(const std::string& folder)
      : store(*Store::Open({.folder = folder, .files = &disk})) {
    const auto step = [](Lockstep& job, int) {
      job.Compute(1000);
      job.Compute(400, {37});
      job.AllReduce(job.all());
    };
    recorded_ = Lockstep(kRanksOfThreeRanges).Record(step, 3, true);
  }

  void Open(const std::vector<int>& ranks, bool by_agents = false) {
    pb::OpenJobRequest request;
    request.set_name("job");
    request.set_existing(pb::ADD);
    request.set_ranks_given(true);
    request.set_server_seals(by_agents);
    request.mutable_settings()->set_expected_ranks(expected_ranks);
    for (const int rank : ranks) *request.add_files() = FileOf(rank);
    ASSERT_OK_AND_ASSIGN(const auto opened, OpenStoredJob(store, jobs, request, {}));
    ASSERT_OK(AwaitShards(jobs, request, opened));
    target_ = opened.target();
  }
  void Send(const std::vector<int>& ranks) {
    for (const int rank : ranks) {
      const auto bytes = *recorded_[rank].shards[0].open();
      pb::ShardHeader header;
      *header.mutable_target() = target_;
      *header.mutable_source() = FileOf(rank);
      header.set_bytes(static_cast<int64_t>(bytes->size()));
      PieceReader pieces(*bytes);
      ASSERT_OK(KeepShard(store, jobs, header, [&] { return pieces.Next(); }));
      watch_.Note(jobs.team(), target_.job_id(), rank);
      sent_.insert(rank);
    }
  }
  void Finish(const std::vector<int>& ranks) {
    pb::FinishRanksRequest request;
    request.set_job_id(target_.job_id());
    request.mutable_ranks()->Add(ranks.begin(), ranks.end());
    ASSERT_OK(FinishRanks(jobs, request));
    for (const int rank : ranks) watch_.Note(jobs.team(), target_.job_id(), rank);
  }
  void Seal() { ASSERT_OK(SealEpoch(jobs, target_)); }
  void Push(const std::vector<int>& ranks) {
    Open(ranks);
    Send(ranks);
    Seal();
  }

  std::vector<Entry> Keys(const std::string& prefix) {
    return *store.catalogue->List(prefix, "", 100);
  }
  std::vector<int> Queued() {
    EXPECT_TRUE(watch_.Round().ok());
    std::vector<int> ranges;
    for (const Entry& task : Keys(keys::kFolds))
      ranges.push_back(ParseEntry<pb::FoldTask>(task)->range());
    return ranges;
  }
  void FoldQueued(const std::string& build = "build") {
    for (const Entry& task : Keys(keys::kFolds)) ASSERT_OK(RunFoldTask(store, task, {"w2", build}));
  }
  absl::StatusOr<MergeOutcome> TryMerge(const RangeSharing& sharing = {}) {
    return RunMergeTask(store, Keys(keys::kMerges).at(0), "w1", "build", sharing);
  }
  // Gives the number of shards that it read.
  int Merge(const RangeSharing& sharing = {}) {
    disk.shards_opened = 0;
    const absl::StatusOr<MergeOutcome> outcome = TryMerge(sharing);
    EXPECT_TRUE(outcome.ok() && outcome->job) << outcome.status();
    const int opened = disk.shards_opened;
    ExpectAsLocal();
    return opened;
  }

  pb::JobRecord Record() { return jobs.Find("job")->record; }
  std::vector<std::string> PartialFiles() {
    std::vector<std::string> names = *store.files->ListFiles(target_.job_id());
    std::erase_if(names, std::not_fn(IsPartialFile));
    return names;
  }
  std::string PathOf(const std::string& name) const {
    const std::string& id = target_.job_id();
    return StrCat(store.folder, "/jobs/", id.substr(0, 2), "/", id, "/", name);
  }

  WatchedDisk disk;
  Store store;
  TeamJobs jobs{*store.catalogue, "team"};
  int expected_ranks = kRanksOfThreeRanges;

 private:
  static pb::SourceFile FileOf(int rank) {
    pb::SourceFile file;
    file.set_rank(rank);
    file.set_path("trace.json");
    file.set_digest(StrCat("digest", rank));
    return file;
  }

  void ExpectAsLocal() {
    Workload local = WorkloadOf({});
    local.jobs[0].expected_ranks = expected_ranks;
    for (const int rank : sent_) local.jobs[0].ranks.push_back(recorded_[rank]);
    pb::Summary expected = SummarizeAndDiagnose(local)->jobs(0).summary();
    expected.set_diagnosed_by("build");
    EXPECT_FALSE(expected.diagnosis().empty());
    ASSERT_OK_AND_ASSIGN(const pb::Summary stored, store.files->ReadSummary(Record()));
    EXPECT_TRUE(stored.SerializeAsString() == expected.SerializeAsString());
  }

  std::vector<RankShards> recorded_;
  RangeWatch watch_{*store.catalogue};
  pb::JobEpoch target_;
  std::set<int> sent_;
};

class RangesTest : public testing::Test {
 protected:
  std::vector<int> AllBut(int rank) const {
    std::vector<int> ranks = all_;
    std::erase(ranks, rank);
    return ranks;
  }

  const std::vector<int> all_ = RanksFrom(0, kRanksOfThreeRanges);
  TempFolder folder_;
  RangedJob job_{folder_.path()};
};

TEST_F(RangesTest, APushsRangesAreFoldedAsTheyBecomeComplete) {
  job_.Open(all_);
  job_.Send(RanksFrom(0, 31));
  EXPECT_THAT(job_.Queued(), IsEmpty());
  job_.Send(RanksFrom(31, 40));
  EXPECT_THAT(job_.Queued(), ElementsAre(0));
  job_.FoldQueued();

  job_.Open(all_);  // as after a lost connection
  job_.Send(RanksFrom(41, 70));
  EXPECT_THAT(job_.Queued(), ElementsAre(2));
  job_.Send({40});
  EXPECT_THAT(job_.Queued(), ElementsAre(1, 2));
  job_.FoldQueued();
  job_.Seal();
  EXPECT_EQ(job_.Merge(), 0);
}

TEST_F(RangesTest, AgentsRangesAreFoldedOnceTheirRanksAreFinished) {
  job_.Open(all_, /*by_agents=*/true);
  job_.Send(all_);
  job_.Finish(AllBut(33));
  EXPECT_THAT(job_.Queued(), ElementsAre(0, 2));
  job_.FoldQueued();
  job_.Finish({33});
  ASSERT_TRUE(*Sealer(*job_.store.catalogue, std::chrono::hours(1)).Round());
  EXPECT_EQ(job_.Merge(), 32);
}

TEST_F(RangesTest, AJobWithinOneRangeHasNoPartial) {
  job_.expected_ranks = 32;
  job_.Open(RanksFrom(0, 32), /*by_agents=*/true);
  job_.Send(RanksFrom(0, 32));
  job_.Finish(RanksFrom(0, 32));
  EXPECT_THAT(job_.Queued(), IsEmpty());
  job_.Seal();
  EXPECT_EQ(job_.Merge(), 32);
  EXPECT_THAT(job_.PartialFiles(), IsEmpty());
}

TEST_F(RangesTest, ALateRankCostsOnlyItsRange) {
  job_.Push(AllBut(37));
  EXPECT_EQ(job_.Merge(), 69);
  job_.Push({37});
  EXPECT_EQ(job_.Merge(), 32);
  EXPECT_EQ(job_.PartialFiles().size(), 3);
}

TEST_F(RangesTest, RanksThatArePushedOneByOneAreFoldedInTheirRanges) {
  for (int rank = 0; rank < 40; ++rank) job_.Push({rank});
  EXPECT_EQ(job_.Merge(), 40);
  EXPECT_EQ(job_.PartialFiles().size(), 2);
}

TEST_F(RangesTest, AShardThatFollowsTheFoldOfItsRangeStillCounts) {
  job_.Open(AllBut(5));
  job_.Send(AllBut(5));
  EXPECT_THAT(job_.Queued(), ElementsAre(0, 1, 2));
  job_.FoldQueued();
  job_.Push({5});
  EXPECT_EQ(job_.Merge(), 32);
}

TEST_F(RangesTest, WhereNothingStatesTheJobsSizeANewLastRankChangesEveryRange) {
  job_.expected_ranks = 0;
  job_.Push(RanksFrom(1, 69));
  job_.Merge();
  job_.Push({0});
  EXPECT_EQ(job_.Merge(), 32);
  job_.Push({69});
  EXPECT_EQ(job_.Merge(), 70);
}

TEST_F(RangesTest, APartialOfOtherSettingsOrAnotherBuildIsNotUsed) {
  job_.Open(all_);
  job_.Send(all_);
  job_.Queued();
  job_.FoldQueued("another build");
  job_.Seal();
  EXPECT_EQ(job_.Merge(), 70);
  job_.expected_ranks = 128;
  job_.Push(all_);
  EXPECT_EQ(job_.Merge(), 70);
}

TEST_F(RangesTest, ADamagedPartialIsMadeAgainAndIsNoTrouble) {
  job_.Open(all_);
  job_.Send(all_);
  job_.Queued();
  job_.FoldQueued();
  const std::vector<std::string> before = job_.PartialFiles();
  ASSERT_EQ(before.size(), 3);
  std::fstream(job_.PathOf(before[0]), std::ios::in | std::ios::out).seekp(20) << "damage";
  std::filesystem::resize_file(job_.PathOf(before[1]), 10);
  std::filesystem::remove(job_.PathOf(before[2]));
  job_.Seal();
  EXPECT_EQ(job_.Merge(), 70);
  EXPECT_EQ(job_.PartialFiles().size(), 3);
  for (const std::string& name : job_.PartialFiles())
    EXPECT_EQ(std::ranges::count(before, name), 0);
  EXPECT_THAT(*job_.store.damage->List(), IsEmpty());
}

TEST_F(RangesTest, ARangeWithADamagedShardIsNotKept) {
  job_.Push(AllBut(69));
  const std::string whole = *ReadWholeFile(job_.disk.shards[40], 1 << 20);
  std::filesystem::resize_file(job_.disk.shards[40], 10);
  ASSERT_OK(job_.TryMerge());
  EXPECT_EQ(job_.Record().revision().summary_version(), kVersionOfIncompleteSummary);
  std::ofstream(job_.disk.shards[40]) << whole;
  job_.Push({69});
  EXPECT_EQ(job_.Merge(), 32 + 6);
}

TEST_F(RangesTest, AWorkerThatStallsCostsOnlyItsRangeAndCannotOverwrite) {
  job_.Open(all_);
  job_.Send(all_);
  job_.Queued();
  const std::vector<Entry> tasks = job_.Keys(keys::kFolds);
  ASSERT_OK(RunFoldTask(job_.store, tasks[0], {"w2", "build"}));
  ASSERT_OK(RunFoldTask(job_.store, tasks[1], {"w2", "build"}));
  std::vector<std::string> successors;
  job_.disk.before_partial = [&] {
    job_.Seal();
    EXPECT_EQ(job_.Merge({.patience = {}}), 6);
    successors = job_.PartialFiles();
  };
  ASSERT_OK(RunFoldTask(job_.store, tasks[2], {"stalled", "build"}));
  EXPECT_EQ(successors.size(), 3);
  EXPECT_EQ(job_.PartialFiles(), successors);
  EXPECT_THAT(job_.Keys(keys::kClaims), IsEmpty());
}

TEST_F(RangesTest, TheMergeUsesTheRangesThatOtherWorkersFold) {
  job_.Push(all_);
  WorkerCounters own;
  EXPECT_EQ(job_.Merge({.counters = &own, .on_queued = [&] { job_.FoldQueued(); }}), 70);
  EXPECT_EQ(own.ranges_folded, 0);
}

TEST_F(RangesTest, AMergeDoesWithoutPartialsThatHaveNoRoom) {
  job_.Push(all_);
  job_.disk.refused = ".partial";
  job_.Merge();
  EXPECT_THAT(job_.Keys(keys::kFolds), IsEmpty());
}

TEST_F(RangesTest, ASummaryThatWasRefusedIsNotMadeAgain) {
  job_.Push(RanksFrom(0, 8));
  job_.disk.refused = ".summary";
  EXPECT_THAT(job_.TryMerge(), FailsWith("No space"));
  job_.disk.refused = "";
  EXPECT_EQ(job_.Merge(), 0);
}

TEST_F(RangesTest, PartialsGoWhenTheJobIsOldOrGone) {
  job_.Push(AllBut(0));
  job_.Merge();
  const std::vector<std::string> named = job_.PartialFiles();
  std::ofstream(job_.PathOf("range-0-of-a-crash.partial")) << "half";
  ASSERT_OK(RunSweepTask(job_.store, job_.Keys(keys::kSweeps).at(0)));
  ASSERT_OK(SweepAllPartials(job_.store, kLifeOfPartials));
  EXPECT_EQ(job_.PartialFiles(), named);
  ASSERT_OK(SweepAllPartials(job_.store, std::chrono::milliseconds(-1000)));
  EXPECT_THAT(job_.PartialFiles(), IsEmpty());
  EXPECT_THAT(job_.Keys(keys::kRanges), IsEmpty());

  job_.Push({0});
  EXPECT_EQ(job_.Merge(), 70);
  ASSERT_OK(job_.jobs.Remove("job"));
  ASSERT_OK(RunSweepTask(job_.store, job_.Keys(keys::kSweeps).at(0)));
  EXPECT_THAT(*job_.store.files->ListJobIds(), IsEmpty());
  EXPECT_THAT(job_.Keys(keys::kRanges), IsEmpty());
}

TEST_F(RangesTest, TheTasksOfARemovedJobEnd) {
  job_.Open(all_);
  job_.Send(all_);
  EXPECT_THAT(job_.Queued(), ElementsAre(0, 1, 2));
  ASSERT_OK(job_.jobs.Remove("job"));
  job_.FoldQueued();
  ASSERT_OK(SweepAllPartials(job_.store, kLifeOfPartials));
  for (const char* prefix : {keys::kFolds, keys::kRanges, keys::kClaims})
    EXPECT_THAT(job_.Keys(prefix), IsEmpty()) << prefix;
}

// Each attempt is a process of its own, which reading one of the shards ends.
TEST(RangeFaultsTest, AShardThatCrashesItsFoldIsSetAside) {
  const TempFolder folder;
  const auto in_child = [&](bool first) {
    const pid_t child = fork();
    if (child == 0) {
      RangedJob job(folder.path());
      if (first) {
        job.Push({0, 1, 32, 33, 64});
        folder.Write("deadly", job.disk.shards[2]);
      }
      job.disk.deadly = *ReadWholeFile(folder.path() + "/deadly", 4096);
      job.FoldQueued();
      _exit(job.TryMerge().ok() ? 0 : 1);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
  };
  int crashes = 0;
  while (crashes < 20 && in_child(crashes == 0) == kStoppedByShard) ++crashes;
  EXPECT_EQ(crashes, 8);

  RangedJob job(folder.path());
  ASSERT_OK_AND_ASSIGN(const pb::Summary summary, job.store.files->ReadSummary(job.Record()));
  ASSERT_EQ(summary.skips_size(), 1);
  EXPECT_THAT(summary.skips(0).detail(), testing::HasSubstr("set aside"));
  EXPECT_EQ(summary.kernels(0).ranks(), 4);
}

}  // namespace
}  // namespace purlin
