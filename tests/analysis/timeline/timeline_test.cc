#include "analysis/timeline/timeline.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <random>
#include <tuple>

#include "analysis/diagnose/diagnosis.h"
#include "analysis/timeline/whole_timeline.h"
#include "tests/support/testing.h"
#include "tests/support/timed_rank.h"

namespace purlin {
namespace {

using RowOf = TimelineRow::Of;
using NamedStretch = std::tuple<std::string, int64_t, int64_t>;
using ::testing::ElementsAre;
using ::testing::FieldsAre;

constexpr std::string_view kReduceKernel = "ncclDevKernel_AllReduce_Sum_f32_RING_LL";
constexpr int64_t kMicro = 1000;

// It can lose values, and counts the bytes that are read.
class WatchedCache : public ResultCache {
 public:
  std::optional<std::string> Get(const std::string& key) override {
    std::optional<std::string> value =
        loses && Contains(key, *loses) ? std::nullopt : kept_.Get(key);
    if (value) bytes_read += value->size();
    return value;
  }
  void Put(const std::string& key, std::string_view value) override { kept_.Put(key, value); }

  std::optional<std::string> loses;
  std::atomic<size_t> bytes_read = 0;

 private:
  ScratchCache kept_;
};

struct WatchedJob {
  explicit WatchedJob(std::vector<RankShards> ranks) : workload(WorkloadOf(std::move(ranks))) {
    workload.jobs[0].cache = cache;
    for (RankShards& rank : workload.jobs[0].ranks) {
      rank.shards[0].open = [this, open = rank.shards[0].open] {
        ++opened;
        return open();
      };
    }
  }
  Timeline Open(const TimelineOptions& options = {}) const {
    return Timeline::Open(workload, options).value();
  }

  std::shared_ptr<WatchedCache> cache = std::make_shared<WatchedCache>();
  Workload workload;
  std::atomic<int> opened = 0;
};

// In microseconds.
std::vector<NamedStretch> Unsummed(Timeline& timeline, TimelineRow row) {
  const TimelineView view = timeline.View({&row, 1}, {0, timeline.length_ns()}, 0).value();
  std::vector<NamedStretch> all;
  for (const LaneSlice& slice : view.rows[0])
    all.emplace_back(view.names[slice.name], slice.start / kMicro, slice.end / kMicro);
  return all;
}

// Bursts of short launches, long ones, and idle time, over many orders of magnitude.
std::vector<TestLaunch> BurstyLaunches(int seed, int count) {
  std::mt19937_64 random(seed);
  const auto spread = [&](uint64_t bits) {
    return static_cast<int64_t>(random() % (uint64_t{1} << (1 + random() % bits)));
  };
  const std::vector<std::string> names = {"a", "b", "c", "__amd_rocclr_copyBuffer"};
  std::vector<TestLaunch> launches;
  for (int64_t now = 1'000'000; std::ssize(launches) < count;) {
    const int64_t length = 1 + spread(random() % 500 == 0 ? 26 : 10);
    launches.push_back({names[random() % names.size()], now, length});
    now += length + spread(random() % 3000 == 0 ? 36 : 8);
  }
  return launches;
}

class BurstyTimeline : public ::testing::TestWithParam<int> {
 protected:
  static constexpr TimelineRow kStream = {RowOf::kLane, 0, 1};
  const std::vector<TestLaunch> launches_ = BurstyLaunches(GetParam(), 9000);
  const int64_t origin_ = launches_[0].start;
  WatchedJob job_{{RankOf(0, {TraceShard(launches_)})}};
};

TEST_P(BurstyTimeline, EveryLevelHasTheSameTimeAndCountOfEachKind) {
  std::map<SliceKind, std::pair<int64_t, int64_t>> expected;
  int64_t longest = 0;
  for (const TestLaunch& launch : launches_) {
    auto& [count, ns] =
        expected[SliceKindOf(launch.kernel.size() > 1 ? TimeKind::kCopy : TimeKind::kKernel)];
    ++count;
    ns += launch.duration;
    longest = std::max(longest, launch.duration);
  }
  Timeline timeline = job_.Open();
  for (int level = 0; level < 46; level += 1 + level % 2) {
    SCOPED_TRACE(level);
    ASSERT_OK_AND_ASSIGN(const TimelineView view,
                         timeline.View({&kStream, 1}, {0, timeline.length_ns()}, level));
    std::map<SliceKind, std::pair<int64_t, int64_t>> found;
    for (const LaneSlice& slice : view.rows[0]) {
      found[slice.kind].first += slice.count;
      found[slice.kind].second += slice.busy_ns;
      if (slice.summed) {
        ASSERT_LT(slice.end - slice.start, int64_t{2} << level);
      }
    }
    EXPECT_EQ(found, expected);
    EXPECT_EQ(std::ranges::max(view.rows[0], {}, &LaneSlice::longest_ns).longest_ns, longest);
    // A long slice, and a sum of each of the two kinds.
    EXPECT_LE(std::ssize(view.rows[0]), 3 * ((timeline.length_ns() >> level) + 1));
  }
}

// The expected view is made cell by cell from the launches, with no tiles or levels.
TEST_P(BurstyTimeline, AnyViewShowsWhatTheLaunchesInItsWindowGive) {
  using Shown = std::tuple<int64_t, int64_t, int64_t, int64_t>;  // start, end, count, busy time
  std::mt19937_64 random(GetParam());
  Timeline timeline = job_.Open();
  for (int round = 0; round < 30; ++round) {
    const int64_t length = int64_t{1} << random() % 38;
    const int64_t around = launches_[random() % launches_.size()].start - origin_;
    const Interval window = {around - length / 2, around + length};
    const int level = round % 4 == 0 ? 0 : LevelFor(length, 1 + random() % 900);
    std::map<std::pair<int64_t, bool>, Shown> cells;  // a long launch is the last of its cell
    for (const TestLaunch& launch : launches_) {
      const int64_t start = launch.start - origin_;
      auto& [first, last, count, busy] =
          cells.try_emplace({start >> level, launch.duration >> level > 0}, start, 0, 0, 0)
              .first->second;
      last = start + launch.duration;
      ++count;
      busy += launch.duration;
    }
    std::vector<Shown> expected;
    for (const auto& [key, cell] : cells) {
      if (std::get<1>(cell) >= window.start && std::get<0>(cell) <= window.end)
        expected.push_back(cell);
    }
    ASSERT_OK_AND_ASSIGN(const TimelineView view, timeline.View({&kStream, 1}, window, level));
    std::vector<Shown> found;
    for (const LaneSlice& slice : view.rows[0]) {
      if (found.empty() || std::get<0>(found.back()) != slice.start)
        found.emplace_back(slice.start, slice.end, 0, 0);
      std::get<2>(found.back()) += slice.count;
      std::get<3>(found.back()) += slice.busy_ns;
      const TestLaunch& longest = launches_[slice.id - std::ssize(launches_)];
      ASSERT_EQ(view.names[slice.name], longest.kernel);
      ASSERT_EQ(slice.longest_ns, longest.duration);
    }
    ASSERT_EQ(found, expected) << "round " << round << ", level " << level;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, BurstyTimeline, ::testing::Values(1, 2, 3));

TEST(TimelineCache, ALaterViewReadsNoShardAndLittleOfTheCache) {
  WatchedJob job({RankOf(0, {TraceShard(BurstyLaunches(4, 60'000))})});
  const TimelineRow row = {RowOf::kLane, 0, 1};
  const Interval all = {0, job.Open().length_ns()};
  ASSERT_OK(job.Open().View({&row, 1}, all, 0));
  const size_t everything = job.cache->bytes_read.exchange(0);
  job.opened = 0;
  ASSERT_OK(job.Open().View({&row, 1}, all, LevelFor(all.end, 500)));
  EXPECT_EQ(job.opened, 0);
  EXPECT_LT(job.cache->bytes_read, everything / 2);
}

TEST(TimelineCache, WhatIsNotKeptIsMadeAgainFromItsRankAlone) {
  WatchedJob job({RankOf(0, {TraceShard(BurstyLaunches(5, 9000))}),
                  RankOf(1, {TraceShard(BurstyLaunches(6, 9000))})});
  Timeline timeline = job.Open({.bytes_kept_by_scan = 0});
  const TimelineRow summary = {RowOf::kLane, 1, 0};
  const TimelineRow stream = {RowOf::kLane, 1, 1};
  job.opened = 0;
  ASSERT_OK(
      timeline.View({&summary, 1}, {0, timeline.length_ns()}, LevelFor(timeline.length_ns(), 500)));
  EXPECT_EQ(job.opened, 0);
  const std::vector<NamedStretch> slices = Unsummed(timeline, stream);
  EXPECT_EQ(slices.size(), 9000U);
  EXPECT_EQ(job.opened, 1);
  EXPECT_EQ(Unsummed(timeline, stream), slices);
  EXPECT_EQ(job.opened, 1);

  Workload without_ranks = job.workload;
  without_ranks.jobs[0].ranks.clear();
  ASSERT_OK_AND_ASSIGN(Timeline cached, Timeline::Open(without_ranks, {}));
  EXPECT_EQ(Unsummed(cached, stream), slices);

  job.cache->loses = "";
  EXPECT_THAT(Timeline::Open(without_ranks, {}), FailsWith("no ranks"));
  EXPECT_THAT(cached.LanesOf(1), FailsWith("no ranks"));
  Timeline without_cache = job.Open();
  EXPECT_EQ(Unsummed(without_cache, stream), slices);
}

// Each of two steps computes until `arrives`, and its all-reduce ends at 1,000 us.
RankShards ReducingRank(int number, int64_t clock_us, int64_t arrives) {
  TimedRank rank(clock_us);
  for (const int64_t at : {0, 1100}) {
    rank.Range(StrCat("ProfilerStep#", at), at, at + 1100)
        .Operator("aten::mm", at + 1, at + 9)
        .Launch(at + 2, "gemm", at + 10, at + arrives)
        .Launch(at + 10, kReduceKernel, at + arrives, at + 1000)
        .Call("hipDeviceSynchronize", at + 20, at + 1005);
  }
  return rank.As(number);
}

TEST(TimelineAlignment, CollectivesTieClocksAndTheOthersAreMarked) {
  const auto alone = [](int number, int64_t clock_us) {
    return TimedRank(clock_us).Launch(0, "gemm", 10, 500).As(number);
  };
  WatchedJob job({alone(0, 9'000'000), ReducingRank(1, 5000, 300), ReducingRank(2, 777'000, 900),
                  alone(3, 5400)});
  Timeline timeline = job.Open();
  ASSERT_OK_AND_ASSIGN(const TimelineOverview overview, timeline.Overview());
  std::vector<std::tuple<RankAlignment, int64_t, std::optional<int>>> placed;
  placed.reserve(overview.ranks.size());
  for (const TimelineRank& rank : overview.ranks)
    placed.emplace_back(rank.alignment, rank.start_ns, rank.tied_to);
  EXPECT_THAT(placed, ElementsAre(FieldsAre(RankAlignment::kStart, 0, std::nullopt),
                                  FieldsAre(RankAlignment::kCollectives, 0, 1),
                                  FieldsAre(RankAlignment::kCollectives, 0, 1),
                                  FieldsAre(RankAlignment::kOwnClock, 400 * kMicro, std::nullopt)));
  EXPECT_EQ(overview.ranks[2].clock_error_ns, 0);
}

TEST(TimelineAlignment, ARecordingThatBeganLaterStandsLaterAndDriftIsMeasured) {
  const auto rank = [](int number, int64_t begins, int64_t drift) {
    TimedRank made(1000 + 50'000 * number);
    made.Launch(begins, "gemm", begins + 5, 900);
    for (const int64_t i : {0, 1, 2})
      made.Launch(begins + 2 + 2 * i, kReduceKernel, 900 + 1000 * i, 1000 + (1000 + drift) * i);
    return made.As(number);
  };
  WatchedJob job({rank(0, 0, 0), rank(1, 600, 20)});
  ASSERT_OK_AND_ASSIGN(const TimelineOverview overview, job.Open().Overview());
  EXPECT_EQ(overview.ranks[1].start_ns, 580 * kMicro);
  EXPECT_EQ(overview.ranks[1].clock_error_ns, 20 * kMicro);
}

TEST(TimelinePath, ItRunsOnTheLateRankAndHasTheTimesOfTheDiagnosis) {
  WatchedJob job(
      {ReducingRank(0, 5000, 300), ReducingRank(1, 777'000, 900), ReducingRank(2, 31'000, 400)});
  Timeline timeline = job.Open();
  std::vector<NamedStretch> late = Unsummed(timeline, {RowOf::kPathOnRank, 1});
  std::erase_if(late, [](const NamedStretch& each) { return std::get<0>(each) != "gemm"; });
  EXPECT_THAT(late, ElementsAre(FieldsAre("gemm", 10, 900), FieldsAre("gemm", 1110, 2000)));
  EXPECT_THAT(
      Unsummed(timeline, {RowOf::kSteps}),
      ElementsAre(FieldsAre("steady step 1", 0, 1100), FieldsAre("steady step 2", 1100, 2200)));

  Diagnostics diagnostics;
  ASSERT_OK_AND_ASSIGN(const auto diagnoses, Diagnose(job.workload, {}, diagnostics));
  ASSERT_OK_AND_ASSIGN(const TimelineOverview overview, timeline.Overview());
  std::array<double, kTimeKinds> by_kind{};
  for (const TimelineOverview::Part& part : overview.parts)
    by_kind[static_cast<size_t>(part.kind)] += static_cast<double>(part.ns) / 2;
  EXPECT_THAT(by_kind, ::testing::Pointwise(::testing::DoubleNear(1), diagnoses[0].critical_ns));

  ASSERT_OK_AND_ASSIGN(const auto found, timeline.Find("gemm", std::nullopt));
  ASSERT_OK_AND_ASSIGN(const SliceDetails details, timeline.Describe(found.value()));
  EXPECT_EQ(details.itself.row, (TimelineRow{RowOf::kLane, 1, 1}));
  EXPECT_EQ(details.operator_name, "aten::mm");
}

TEST(TimelineLanes, OverlapsGoBelowAndTheSummaryPrefersComputing) {
  WatchedJob job({TimedRank()
                      .Range("forward", 0, 50)
                      .Operator("aten::mm", 1, 9)
                      .Launch(2, "gemm", 10, 100)
                      .Launch(12, kReduceKernel, 60, 300, 4)
                      .Launch(14, "gelu", 150, 200)
                      .As(0)});
  Timeline timeline = job.Open();
  ASSERT_OK_AND_ASSIGN(const std::vector<TimelineLane> lanes, timeline.LanesOf(0));
  std::vector<std::tuple<std::string, int, int64_t>> found;
  found.reserve(lanes.size());
  for (const TimelineLane& lane : lanes) found.emplace_back(lane.name, lane.depth, lane.slices);
  EXPECT_THAT(found, ElementsAre(FieldsAre("stream 0", 0, 2), FieldsAre("stream 4", 0, 1),
                                 FieldsAre("thread 1", 0, 1), FieldsAre("thread 1", 1, 3),
                                 FieldsAre("thread 1", 2, 1)));
  EXPECT_THAT(Unsummed(timeline, {RowOf::kLane, 0, 0}),
              ElementsAre(FieldsAre("gemm", 10, 100), FieldsAre("allreduce", 100, 150),
                          FieldsAre("gelu", 150, 200), FieldsAre("allreduce", 200, 300)));
  EXPECT_THAT(timeline.LanesOf(7), FailsWith("no rank 7"));
  EXPECT_THAT(timeline.Describe({0, 99}), FailsWith("no slice 99"));
}

TEST(TimelineLanes, ALaunchAndItsKernelsLeadToEachOther) {
  WatchedJob job({TimedRank()
                      .Call("hipGraphLaunch", 0, 5)
                      .Kernel("first", 10, 20)
                      .Kernel("second", 15, 40, 4)
                      .Launch(6, "third", 50, 60)
                      .As(0)});
  Timeline timeline = job.Open();
  ASSERT_OK_AND_ASSIGN(const auto second, timeline.Find("SECO", 0));
  ASSERT_OK_AND_ASSIGN(const SliceDetails kernel, timeline.Describe(second.value()));
  ASSERT_EQ(kernel.linked.size(), 1U);
  EXPECT_EQ(kernel.linked[0].name, "hipGraphLaunch");
  ASSERT_OK_AND_ASSIGN(const SliceDetails call, timeline.Describe({0, kernel.linked[0].slice.id}));
  EXPECT_EQ(call.launched, 2);
  ASSERT_EQ(call.linked.size(), 2U);
  EXPECT_EQ(call.linked[0].name, "first");
  EXPECT_EQ(call.linked[1].slice.id, kernel.itself.slice.id);
  EXPECT_EQ(timeline.Find("absent", 0).value().has_value(), false);
}

TEST(TimelineLanes, ARankWithoutKernelsShowsItsHost) {
  WatchedJob job(
      {TimedRank().WithoutKernels().Range("epoch", 0, 90).Operator("add", 10, 20).As(0)});
  Timeline timeline = job.Open();
  EXPECT_THAT(
      Unsummed(timeline, {RowOf::kLane, 0, 0}),
      ElementsAre(FieldsAre("epoch", 0, 10), FieldsAre("add", 10, 20), FieldsAre("epoch", 20, 90)));
}

TEST(WholeTimeline, ItKeepsToItsLimitsAndSumsOnlyIfItMust) {
  std::vector<RankShards> ranks;
  ranks.reserve(5);
  for (int i = 0; i < 5; ++i) ranks.push_back(RankOf(i, {TraceShard(BurstyLaunches(i, 300))}));
  WatchedJob job(std::move(ranks));
  Timeline timeline = job.Open();
  ASSERT_OK_AND_ASSIGN(const TimelineOverview overview, timeline.Overview());
  ASSERT_OK_AND_ASSIGN(const WholeTimeline all, WholeTimeline::Of(timeline, overview));
  EXPECT_EQ(all.level, 0);
  EXPECT_EQ(all.lanes.size(), 5U);

  ASSERT_OK_AND_ASSIGN(const WholeTimeline some,
                       WholeTimeline::Of(timeline, overview, {.slices = 1000, .ranks = 3}));
  EXPECT_EQ(some.ranks.size(), 3U);
  EXPECT_THAT(some.ranks, ::testing::Contains(overview.path_rank));
  EXPECT_EQ(some.lanes.size(), 2U);
  size_t slices = 0;
  for (const std::vector<LaneSlice>& row : some.view.rows) slices += row.size();
  EXPECT_THAT(slices, ::testing::AllOf(::testing::Le(1000U), ::testing::Gt(400U)));
}

}  // namespace
}  // namespace purlin
