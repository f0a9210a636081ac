#include "analysis/merge/spread_scan.h"

#include "base/query_control.h"
#include "shard/keep_rank.h"
#include "tests/support/peers_in_process.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using Fault = PeersInProcess::Fault;

constexpr int kSpreadRanks = 70;

struct LabelScan {
  static constexpr std::string_view kName = "labels of a test";
  using Part = std::string;

  absl::StatusOr<Part> Reduce(const JobShards& job, const Rank& rank) const {
    if (rank.number >= fails_from) return InvalidArgument("rank %d fails", rank.number);
    return absl::StrFormat("%s %s %g %d %d: %d", prefix, job.name, job.weight, job.expected_ranks,
                           rank.number, rank.launches.size());
  }

  std::string prefix;
  int fails_from = INT32_MAX;
};

Workload JobToSpread() {
  std::vector<RankShards> ranks;
  for (int rank = 0; rank <= kSpreadRanks; ++rank) {
    // The second launch of each rank has impossible timestamps, and rank 9 is missing.
    if (rank != 9) ranks.push_back(RankOf(rank, {TraceShard({{"k", 100, 40}, {"k", 900, -5}})}));
  }
  return WorkloadOf(ranks);
}

// Each rank's part in the order of merging, and then the warnings.
absl::StatusOr<std::vector<std::string>> LabelsOf(const Workload& workload,
                                                  const LabelScan& scan = {"asked"}) {
  std::vector<std::string> labels;
  Diagnostics diagnostics;
  RETURN_IF_ERROR(SpreadScan(workload, &diagnostics, scan, [&](const ScanPiece&, std::string part) {
    labels.push_back(std::move(part));
    return absl::OkStatus();
  }));
  for (const auto& [key, skip] : diagnostics.skips()) labels.push_back(DescribeSkip(skip));
  std::ranges::copy(diagnostics.warnings_without_skips(), std::back_inserter(labels));
  return labels;
}

TEST(SpreadScan, MergesEachRankOnceAndInOrderWithItsWarnings) {
  ASSERT_OK_AND_ASSIGN(const auto alone, LabelsOf(JobToSpread()));
  ASSERT_EQ(std::ssize(alone), kSpreadRanks + 2);
  EXPECT_EQ(alone[9], "asked  1 0 10: 1");
  for (const size_t count : {1, 2, 5}) {
    PeersInProcess peers(JobToSpread(), std::vector(count, Fault::kNone));
    peers.awaited_parts = 30;
    EXPECT_EQ(LabelsOf(peers.Offered()).value(), alone);
    EXPECT_GE(peers.ranks_served, 30U);
  }
}

TEST(SpreadScan, APeerThatDiesStallsOrGarblesChangesNothing) {
  ASSERT_OK_AND_ASSIGN(const auto alone, LabelsOf(JobToSpread()));
  for (const Fault fault : {Fault::kDies, Fault::kStalls, Fault::kGarbles}) {
    for (const std::vector<Fault>& faults : {std::vector{fault}, {fault, Fault::kNone, fault}}) {
      PeersInProcess peers(JobToSpread(), faults);
      peers.awaited_parts = 2;
      EXPECT_EQ(LabelsOf(peers.Offered()).value(), alone) << static_cast<int>(fault);
    }
  }
}

TEST(SpreadScan, AFileThatOnlyAPeerCannotReadIsReadHere) {
  PeersInProcess peers(JobToSpread(), {Fault::kNone});
  const Workload offered = peers.Offered();
  for (RankShards& rank : peers.workload.jobs[0].ranks) {
    if (rank.rank % 2 == 0) rank.shards[0].open = [] { return DataLoss("a bad cable"); };
  }
  peers.awaited_parts = 30;
  EXPECT_EQ(LabelsOf(offered).value(), LabelsOf(JobToSpread()).value());
  EXPECT_GT(peers.ranks_served, 10U);
}

TEST(SpreadScan, TheErrorIsThatOfTheFirstRankThatFails) {
  PeersInProcess peers(JobToSpread(), {Fault::kNone, Fault::kNone});
  peers.awaited_parts = 35;
  EXPECT_THAT(LabelsOf(peers.Offered(), {.fails_from = 34}), FailsWith("rank 34 fails"));
}

TEST(SpreadScan, PeersSeeABundleAsTheQueryDoes) {
  Workload stored;
  stored.jobs.assign(
      40, WorkloadOf({JobToSpread().jobs[0].ranks[0], JobToSpread().jobs[0].ranks[3]}).jobs[0]);
  const auto as_asked = [](Workload workload) {
    for (int i = 0; JobShards& job : workload.jobs) {
      job.name = StrCat("job", ++i);
      job.weight = i / 4.0;
      job.expected_ranks = 4 + i;
    }
    EXPECT_TRUE(KeepRank(3, workload).ok());
    return workload;
  };
  PeersInProcess peers(stored, {Fault::kNone});
  peers.awaited_parts = 5;
  EXPECT_EQ(LabelsOf(as_asked(peers.Offered())).value(), LabelsOf(as_asked(stored)).value());
  EXPECT_GE(peers.ranks_served, 5U);
}

TEST(SpreadScan, StopsWithItsQuery) {
  PeersInProcess peers(JobToSpread(), {Fault::kNone, Fault::kStalls});
  QueryControl query;
  const QueryControl::Scope scope(&query);
  int merged = 0;
  const absl::Status status =
      SpreadScan(peers.Offered(), nullptr, LabelScan(), [&](const ScanPiece&, const std::string&) {
        if (++merged == 3) query.Cancel(absl::CancelledError("the caller has left"));
        return absl::OkStatus();
      });
  EXPECT_THAT(status, FailsWith("the caller has left"));
  EXPECT_EQ(merged, 3);
}

}  // namespace
}  // namespace purlin
