// Runs a job's recorded dependencies again, with some durations changed.
//
//   JobReplay replay;
//   RETURN_IF_ERROR(replay.Add(rank.number, rank.host, graph, collectives));  // each rank, in
//   order RETURN_IF_ERROR(replay.Finish()); ASSIGN_OR_RETURN(const double step_ns,
//   replay.StepWith([&](size_t, const LabelUse& use) {
//     return replay.labels()[use.label].kind == TimeKind::kTransfer ? 0.5 : 1;
//   }));
//
// Ranks are tied only by their collectives, sends and receives. A collective ends when its last
// member has arrived and the transfer is over, and the transfer takes as long as the shortest of
// its kernels did. With ranks missing, their lateness stays in that time. The ends of collectives
// also say when each rank's recording began, so the hosts' clocks need not agree.
//
// The graphs wait in a temporary file. A replay reads them one at a time, reduces each to a few
// paths (longest_paths.h), and solves those together.
//
// The step's time is a mean over the steady steps and the ranks. A step never counts as shorter
// than its host needs, since a host that began the recording far ahead of its GPU cannot stay so.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/collectives/matcher.h"
#include "analysis/replay/longest_paths.h"
#include "analysis/replay/rank_graph.h"
#include "base/scratch.h"

namespace purlin {

// What stays in memory of a rank.
struct ReplayedRank {
  int number = 0;
  std::string host;
  std::vector<LabelUse> uses;  // in the order of its graph's labels
  std::vector<ReplayStep> steps;
  // Ranks that collectives tie together, directly or through others, share a clock: that of the
  // first of them, which this names by its place in JobReplay::ranks().
  size_t clock = 0;
  double start_ns = 0;  // of its recording, on that clock
};

// Takes the links of the critical path in no order. `rank` and the label are places in JobReplay's
// lists, and the times count from that rank's first node.
using PathSink = std::function<void(size_t rank, const PathLink& link)>;

// The factor on the times that one of JobReplay::ranks() spends under a label. Any thread calls it.
using TimeChange = std::function<double(size_t rank, const LabelUse& use)>;

// The replay with nothing changed. Times are of one step.
struct ReplayBaseline {
  double ErrorPercent() const { return 100 * (replayed_ns / recorded_ns - 1); }

  double recorded_ns = 0;
  double replayed_ns = 0;
  // By label, along the critical path of the rank with the median step. It adds up to recorded_ns.
  std::vector<double> critical_ns;
  size_t median_rank = 0;  // into JobReplay::ranks()
  int64_t ports = 0;
  int64_t untied_ports = 0;  // with no other rank in the source
  // Of all ports in the whole recording, and of the untied ones.
  double all_transfers_ns = 0;
  double untied_transfers_ns = 0;
  int64_t broken_cycles = 0;  // dependencies that contradicted each other, and were left out
};

class JobReplay {
 public:
  // A graph without steps is passed over.
  absl::Status Add(int number, std::string host, RankGraph graph,
                   std::span<const RankCollectives> collectives);
  // There must be a rank. The methods below it need it. `inspect` may look at the collectives.
  absl::Status Finish(const std::function<void(const MatchedCollectives&)>& inspect = nullptr,
                      const PathSink& path = nullptr);

  const std::vector<ReplayedRank>& ranks() const { return ranks_; }
  const std::vector<TimeLabel>& labels() const { return labels_; }
  const ReplayBaseline& baseline() const { return baseline_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  // For each rank, how far its end of a collective lies from the other ranks' on their shared
  // clock, in nine collectives of ten. NaN for a rank that no collective ties.
  std::vector<double> ClockErrors() const;

  // The recorded step, times the ratio of the changed replay to the unchanged one.
  absl::StatusOr<double> StepWith(const TimeChange& change) const;

 private:
  struct StoredRank {
    Dependencies graph;       // within `graphs_`
    uint32_t first_port = 0;  // into `ports_`
    uint32_t ports = 0;
  };
  struct TiedPort : Port {
    uint32_t rank = 0;
    std::vector<uint32_t> ties;
    bool waits = true;  // for the others of its ties
  };
  struct Solution;

  std::vector<bool> WaitingPorts(size_t rank) const;
  void TiePorts(const std::vector<std::vector<uint32_t>>& groups);
  void AlignClocks();
  void MeasureTransfers();
  absl::StatusOr<Solution> Solve(const TimeChange& change) const;
  absl::Status FindCriticalPath(const Solution& solution, const PathSink& path);

  std::vector<ReplayedRank> ranks_;
  std::vector<StoredRank> stored_;
  std::shared_ptr<ScratchBlob> graphs_ =
      std::make_shared<ScratchBlob>(std::make_shared<ScratchSpace>());
  std::vector<TimeLabel> labels_;
  std::map<std::tuple<TimeKind, std::string, std::string>, uint32_t> label_numbers_;
  CollectiveMatcher matcher_{/*keeps_pairs=*/true};
  std::vector<TiedPort> ports_;
  std::vector<double> transfer_ns_;          // for each port
  std::vector<std::vector<uint32_t>> ties_;  // the ports of each collective, or of each pair
  ReplayBaseline baseline_;
  size_t first_compared_step_ = 0;
  double compared_ns_ = 0;  // the unchanged step, from that step on
  std::vector<std::string> warnings_;
};

}  // namespace purlin
