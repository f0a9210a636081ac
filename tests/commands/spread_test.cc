// Each scan that workers share gives the bytes that one process does.
#include <random>

#include "commands/computing_worker.h"
#include "report/json.h"
#include "tests/analysis/ranks/lockstep.h"
#include "tests/support/counter_workloads.h"
#include "tests/support/peers_in_process.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using testing::ElementsAre;
using testing::IsSupersetOf;

std::string JsonOfAnalysis(std::string_view command, Workload workload, const Flags& flags) {
  const absl::StatusOr<Report> report = RunAnalysis(command, std::move(workload), flags);
  EXPECT_TRUE(report.ok()) << report.status();
  std::string json;
  const auto append = [&](std::string_view text) {
    json += text;
    return absl::OkStatus();
  };
  EXPECT_TRUE(report.ok() && RenderJson(*report, append).ok());
  return json;
}

// The scans that the peer was asked for.
std::vector<std::string> ExpectSameWithPeer(std::string_view command, const Workload& workload,
                                            const Flags& flags) {
  PeersInProcess peers(workload, {PeersInProcess::Fault::kNone});
  peers.awaited_parts = 3;
  EXPECT_TRUE(JsonOfAnalysis(command, peers.Offered(), flags) ==
              JsonOfAnalysis(command, workload, flags))
      << command;
  EXPECT_GE(peers.ranks_served, 3U) << command;
  return peers.scans;
}

Workload TracesInStep() {
  const auto step = [](Lockstep& job, int) {
    job.Compute(1000);
    job.Compute(400, {37}, "late_kernel");
    job.Send(38, 39);
    job.AllReduce(job.all());
  };
  Workload workload = WorkloadOf(Lockstep(40).Record(step, 3, true));
  workload.jobs[0].arch = "MI300X";
  return workload;
}

// Two ranks in each range, of which every third lacks a counter.
Workload RanksWithCounters(int count) {
  std::mt19937 random(3);
  const auto some = [&] { return static_cast<double>(1 + random() % 9000) / 7; };
  std::vector<RankShards> ranks;
  for (int i = 0; i < count; ++i) {
    std::vector<TestLaunch> launches;
    for (int launch = 0; launch < 5; ++launch) {
      launches.push_back(counter_workloads::Hits(
          StrCat("k", launch % 2), 1000 + static_cast<int64_t>(random() % 999), some(), some()));
      launches.back().counters.insert({{"TCC_HIT[0]", some()}, {"TCC_MISS[0]", some()}});
      if (i % 3 == 2) launches.back().counters.erase("TCC_MISS_sum");
    }
    ranks.push_back(counter_workloads::CountedRank(16 * i, launches, {{"total_l2_chan", "2"}}));
  }
  return WorkloadOf(ranks);
}

TEST(SpreadCommands, OnTraces) {
  const Workload job = TracesInStep();
  EXPECT_THAT(
      ExpectSameWithPeer("analyze", job, Flags().Add("histogram").Add("dispatch", {"[124]"})),
      ElementsAre("analyze", "durations"));
  EXPECT_THAT(ExpectSameWithPeer("report", job, {}), ElementsAre("diagnosed trace"));
  EXPECT_THAT(
      ExpectSameWithPeer("report", job, Flags().Add("no-simulation").Add("world_size", {"64"})),
      ElementsAre("trace"));
  EXPECT_THAT(ExpectSameWithPeer("diagnose", job, {}), ElementsAre("diagnose"));
  EXPECT_THAT(ExpectSameWithPeer("forecast", job,
                                 Flags().Add("to", {"MI355X"}).Add("speed-up", {"late=2"})),
              ElementsAre("forecast"));
}

TEST(SpreadCommands, OnCountersThatSomeRanksLack) {
  const Flags flags = Flags().Add("block", {"sol", "l2", "18"}).Add("per-kernel");
  // After the first pass of the metrics, one surveys the shapes and one makes up for what they
  // lack.
  EXPECT_THAT(ExpectSameWithPeer("analyze", RanksWithCounters(40), flags),
              ElementsAre("analyze", "metrics", "metrics", "metrics"));
}

TEST(SpreadCommands, ADiagnosisWithCountersAsksForTheirRooflineFirst) {
  EXPECT_THAT(ExpectSameWithPeer("diagnose", RanksWithCounters(40), {}),
              IsSupersetOf({"roofline survey", "diagnose"}));
}

TEST(SpreadCommands, Summaries) {
  const Workload job = TracesInStep();
  PeersInProcess peers(job, {PeersInProcess::Fault::kNone});
  peers.awaited_parts = 7;
  const auto summary_of = [](const Workload& workload) {
    return ComputingWorker([&](const Source&) { return workload; })
        .Summarize({}, {})
        ->DebugString();
  };
  EXPECT_TRUE(summary_of(peers.Offered()) == summary_of(job));
  EXPECT_GE(peers.ranks_served, 7U);
}

}  // namespace
}  // namespace purlin
