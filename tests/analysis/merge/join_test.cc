#include <tuple>

#include "analysis/merge/counter_block.h"
#include "analysis/merge/rank.h"
#include "base/strings.h"
#include "shard/shard_schema.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsNan;

Rank Joined(std::vector<ShardRef> shards) { return *Rank::Join(RankOf(0, std::move(shards))); }

std::vector<double> Values(const Rank& rank, std::string_view counter) {
  std::vector<double> values;
  for (const std::vector<uint32_t>& batch : LaunchBatches(rank)) {
    std::vector<double> part(batch.size());
    EXPECT_OK(CounterBlock(rank, batch).Read(*rank.counters.Find(counter), part));
    values.insert(values.end(), part.begin(), part.end());
  }
  return values;
}

std::vector<int64_t> Each(const Rank& rank, int64_t Launch::* field) {
  std::vector<int64_t> values;
  values.reserve(rank.launches.size());
  for (const Launch& launch : rank.launches) values.push_back(launch.*field);
  return values;
}

std::vector<std::string> Warnings(const Rank& rank) {
  std::vector<std::string> warnings;
  for (const pb::Skip& skip : rank.skips) warnings.push_back(DescribeSkip(skip));
  return warnings;
}

ShardRef InEpoch(int64_t epoch, ShardRef shard) {
  shard.epoch = epoch;
  return shard;
}

TEST(Join, PairsReorderedPassesByKernelSizeAndOccurrence) {
  const Rank rank = Joined({
      TraceShard({{"a", 100, 10}, {"b", 200, 20}, {"a", 300, 30}, {"a", 400, 40, {}, 64}}),
      PassShard({{"a", 5000, 99, {{"X", 4}}, 64},
                 {"b", 5100, 99, {{"X", 2}}},
                 {"a", 5200, 99, {{"X", 1}}},
                 {"a", 5300, 99, {{"X", 3}}}}),
  });
  EXPECT_THAT(Each(rank, &Launch::duration), ElementsAre(10, 20, 30, 40));
  EXPECT_THAT(Values(rank, "X"), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(rank.timing, Rank::Timing::kTraced);
  EXPECT_THAT(Warnings(rank), IsEmpty());
}

TEST(Join, ALostRowDoesNotShiftTheRest) {
  const Rank rank = Joined({
      TraceShard({{"a", 100, 10}, {"a", 200, 20}, {"a", 300, 30}}),
      PassShard({{"a", 5000, 9, {{"X", 1}}, 1024, 1}, {"a", 5200, 9, {{"X", 3}}, 1024, 3}}),
  });
  EXPECT_THAT(Values(rank, "X"), ElementsAre(1, IsNan(), 3));
  EXPECT_THAT(Warnings(rank), ElementsAre(HasSubstr("pmc_1/pass.csv: 1 launch has no counters")));
}

// Launches of one kernel, whose counter is their id.
std::vector<TestLaunch> WithIds(const std::vector<int64_t>& ids, int64_t gpu = 2) {
  std::vector<TestLaunch> launches;
  launches.reserve(ids.size());
  for (const int64_t id : ids) {
    launches.push_back({"a", id * 100'000, 10, {{"X", id}}, 1024, id, gpu});
  }
  return launches;
}

ShardRef TraceOfIds(const std::vector<int64_t>& ids, std::string path, int64_t gpu = 2) {
  std::vector<TestLaunch> launches = WithIds(ids, gpu);
  for (TestLaunch& launch : launches) launch.counters.clear();
  return TraceShard(launches, std::move(path));
}

std::vector<double> Paired(const std::vector<int64_t>& trace, const std::vector<int64_t>& pass) {
  return Values(Joined({TraceOfIds(trace, "t.csv"), PassShard(WithIds(pass))}), "X");
}

TEST(Join, IdsPairRunsThatBothLostARecord) {
  EXPECT_THAT(Paired({1, 3, 4, 5}, {1, 2, 3, 4}), ElementsAre(1, 3, 4, IsNan()));
  EXPECT_THAT(Paired({1, 3, 4, 5, 6}, {1, 2, 3, 4}), ElementsAre(1, 3, 4, IsNan(), IsNan()));
}

TEST(Join, IdsThatShiftedAreNotLostRecords) {
  EXPECT_THAT(Paired({1, 2, 3, 4}, {2, 3, 4, 5}), ElementsAre(2, 3, 4, 5));
  EXPECT_THAT(Paired({1, 10, 20}, {1, 11, 20}), ElementsAre(1, 11, 20));
}

TEST(Join, TheProcessesOfAPassAreOneRerun) {
  const auto pass = [](int process, const std::vector<int64_t>& ids) {
    pb::ShardInfo info;
    info.set_process_id(process);
    return PassShard(WithIds(ids), StrCat("pmc_1/", process, ".csv"), info);
  };
  const Rank at_once = Joined({pass(1, {2, 6}), pass(2, {1, 5})});
  EXPECT_THAT(Values(at_once, "X"), ElementsAre(2, 6, 1, 5));
  const Rank run_twice = Joined({pass(1, {5, 6}), pass(2, {1, 2})});
  EXPECT_THAT(Values(run_twice, "X"), ElementsAre(5, 6));
  const Rank traced = Joined(
      {TraceOfIds({1, 2}, "1.csv"), TraceOfIds({8}, "2.csv"), pass(1, {5, 6}), pass(2, {1, 2})});
  EXPECT_THAT(Values(traced, "X"), ElementsAre(5, 6, 1));
  EXPECT_THAT(Warnings(traced), ElementsAre(HasSubstr("pmc_1/2.csv: 1 launch of this pass")));
}

TEST(Join, TracesThatOverlapInPartAreNamed) {
  const ShardRef first = TraceOfIds({1, 2, 3, 4}, "a.csv");
  EXPECT_THAT(Warnings(Joined({first, TraceOfIds({3, 4, 5}, "b.csv")})),
              ElementsAre(HasSubstr("b.csv: 1 launch was left out")));
  EXPECT_THAT(Warnings(Joined({first, TraceOfIds({4, 5, 6}, "b.csv")})),
              ElementsAre(HasSubstr("b.csv: 1 launch counts twice")));
}

TEST(Join, ProcessesInStepOnTwoGpusBothCount) {
  const Rank rank = Joined({TraceOfIds({1, 2}, "a.csv", 2), TraceOfIds({1, 2}, "b.csv", 3)});
  EXPECT_EQ(rank.launches.size(), 4);
  EXPECT_THAT(Warnings(rank), IsEmpty());
}

TEST(Join, AnImpossibleLaunchGoesWithItsCounters) {
  const Rank rank = Joined({
      TraceShard({{"a", 0, 10}, {"a", 200, -5}, {"a", 300, 0}, {"a", 400, 40}}),
      PassShard({{"a", 5000, 9, {{"X", 1}}},
                 {"a", 5100, 9, {{"X", 2}}},
                 {"a", 5200, 9, {{"X", 3}}},
                 {"a", 5300, 9, {{"X", 4}}}}),
  });
  EXPECT_THAT(Each(rank, &Launch::duration), ElementsAre(0, 40));
  EXPECT_THAT(Values(rank, "X"), ElementsAre(3, 4));
  EXPECT_THAT(Warnings(rank), ElementsAre(HasSubstr("trace.csv: 2 launches with impossible")));
}

TEST(Join, PassesBesideATraceAddNoLaunches) {
  const Rank rank = Joined({TraceShard({{"a", 100, 10}}),
                            PassShard({{"a", 500, 9, {{"X", 1}}}, {"b", 600, 9, {{"X", 2}}}})});
  EXPECT_EQ(rank.launches.size(), 1);
  EXPECT_THAT(Warnings(rank), ElementsAre(HasSubstr("matches no timed launch")));
}

TEST(Join, WithoutATraceEachLaunchIsTimedOnce) {
  const Rank rank = Joined({
      PassShard({{"a", 100, 10, {{"X", 1}}}}, "pmc_1/p.csv"),
      PassShard({{"a", 500, 77, {{"X", 8}, {"Y", 5}}}, {"b", 600, 20, {{"Y", 6}}}}, "pmc_2/p.csv"),
  });
  EXPECT_THAT(Each(rank, &Launch::duration), ElementsAre(10, 20));
  EXPECT_THAT(Values(rank, "X"), ElementsAre(1, IsNan()));
  EXPECT_THAT(Values(rank, "Y"), ElementsAre(5, 6));
  EXPECT_EQ(rank.timing, Rank::Timing::kUnderCounters);
}

TEST(Join, GpusPairByTheirOrderNotTheirNumbers) {
  const Rank rank = Joined({
      TraceShard({{"a", 100, 10, {}, 1024, 1, 2}, {"a", 200, 20, {}, 1024, 2, 3}}),
      PassShard({{"a", 500, 9, {{"X", 2}}, 1024, 1, 7}, {"a", 600, 9, {{"X", 1}}, 1024, 2, 6}}),
  });
  EXPECT_THAT(Values(rank, "X"), ElementsAre(1, 2));
}

TEST(Join, AGridPastFourBillionStillPairs) {
  const Rank rank = Joined({TraceShard({{"a", 100, 10, {}, (int64_t{1} << 32) + 256}}),
                            PassShard({{"a", 500, 9, {{"X", 1}}, 256}})});
  EXPECT_THAT(Values(rank, "X"), ElementsAre(1));
}

TEST(Join, ALaterEpochReplacesOnlyTheCountersItHas) {
  const Rank rank = Joined({PassShard({{"a", 100, 10, {{"X", 1}, {"Y", 2}}}}),
                            InEpoch(1, PassShard({{"a", 900, 99, {{"X", 5}}}}))});
  EXPECT_THAT(Each(rank, &Launch::duration), ElementsAre(10));
  EXPECT_THAT(Values(rank, "X"), ElementsAre(5));
  EXPECT_THAT(Values(rank, "Y"), ElementsAre(2));
}

TEST(Join, ALongWorkloadTakesTheLastPassAndNumbersFromZero) {
  pb::ShardInfo info;
  info.set_long_workload(true);
  const Rank rank = Joined({PassShard({{"a", 100, 10, {{"X", 1}}, 1024, 40, 9}}, "r_1.csv", info),
                            PassShard({{"a", 900, 99, {{"X", 5}}, 1024, 40, 9}}, "r_2.csv", info)});
  EXPECT_THAT(Values(rank, "X"), ElementsAre(5));
  const Launch& launch = rank.launches.front();
  EXPECT_EQ(std::tuple(launch.id, rank.SiteOf(launch).gpu, launch.duration), std::tuple(0, 0, 10));
}

TEST(Join, OneExecutionInTwoFilesCountsOnce) {
  const std::vector<TestLaunch> run = {{"a", 100'000, 10'000}, {"b", 200'000, 20'000}};
  EXPECT_EQ(Joined({TraceShard(run, "t.csv"), TraceShard(run, "t.json")}).launches.size(), 2);

  pb::ShardInfo complete;
  complete.set_precedence(schema::kComplete);
  const Rank cut = Joined({TraceShard(run, "t.csv"), TraceShard({run[0]}, "t.json", complete)});
  EXPECT_EQ(cut.launches.size(), 2);

  const Rank later =
      Joined({TraceShard(run, "t.csv"), TraceShard({{"a", 900'000, 10'000}}, "u.csv")});
  EXPECT_EQ(later.launches.size(), 3);
}

TEST(Join, ATracePushedAgainReplacesItself) {
  const Rank rank =
      Joined({TraceShard({{"a", 100, 10}}), InEpoch(1, TraceShard({{"a", 900'000, 30}}))});
  EXPECT_THAT(Each(rank, &Launch::duration), ElementsAre(30));
}

TEST(Join, ADamagedShardCostsOnlyItself) {
  const ShardRef damaged = {.path = "bad.csv", .open = [] { return BytesInMemory("not a shard"); }};
  const Rank rank = Joined({TraceShard({{"a", 100, 10}}), damaged});
  EXPECT_EQ(rank.launches.size(), 1);
  EXPECT_THAT(Warnings(rank), ElementsAre(HasSubstr("bad.csv: the file was left out")));
}

TEST(Join, AFailureThatMayPassIsAnError) {
  const ShardRef busy = {.path = "t.csv", .open = [] { return absl::UnavailableError("busy"); }};
  EXPECT_THAT(Rank::Join(RankOf(0, {busy})), FailsWith("t.csv: busy"));
}

TEST(Join, AKernelThatOutlastsTwoOfItsStreamEndsAtTheNext) {
  ShardWriter writer;
  writer.info().set_role(pb::ShardInfo::LAUNCHES);
  TableWriter& table = writer.AddTable(
      schema::kLaunches,
      {{schema::kKernel, ColumnType::kText}, {schema::kStart}, {schema::kEnd}, {schema::kStream}});
  for (const auto& [start, end, stream] : std::vector<std::array<int64_t, 3>>{
           {100, 900, 1}, {150, 950, 2}, {200, 210, 1}, {250, 260, 2}, {300, 310, 1}}) {
    table.AddRow({writer.Intern("k"), start, end, stream});
  }
  const Rank rank = Joined({FinishShard(writer, "t.json")});
  EXPECT_THAT(Each(rank, &Launch::duration), ElementsAre(100, 800, 10, 10, 10));
  EXPECT_THAT(Warnings(rank), ElementsAre(HasSubstr("t.json: 1 kernel outlasted")));
}

TEST(Join, CountersFollowTheirLaunchesAcrossRowGroups) {
  constexpr int kLaunches = 2500;
  std::vector<TestLaunch> trace;
  std::vector<TestLaunch> pass;
  std::vector<double> expected;
  for (int i = 0; i < kLaunches; ++i) {
    trace.push_back({"k", 100 + i * 10, 5, {}, i});
    const int mirrored = kLaunches - 1 - i;
    pass.push_back({"k", 900'000 + i * 10, 5, {{"X", mirrored}}, mirrored});
    expected.push_back(i);
  }
  EXPECT_EQ(Values(Joined({TraceShard(trace), PassShard(pass)}), "X"), expected);
}

}  // namespace
}  // namespace purlin
