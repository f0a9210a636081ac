// Reduces a rank's graph to the few longest paths that lead to each of its ports and steps.
//
//   arrival at port 7 = max(start + 31.0 ms, end of port 6 + 1.2 ms)
//
// A rank depends on others only through the ends of its ports. So the time of any node is the
// latest of some sources, each plus the longest path from there. A source is left out where the
// path through a later port is at least as long, which leaves two or three. A job's replay then
// needs only these sums, and one rank's graph at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "analysis/replay/rank_graph.h"

namespace purlin {

struct PathFrom {
  uint32_t source = 0;  // 0 for the start of the recording, else 1 more than the port
  double ns = 0;
};

struct RankPaths {
  // The arrival at each port, and then the start and the end of each step.
  std::vector<std::vector<PathFrom>> to;
  std::vector<double> transfer_ns;  // for each port
  std::vector<double> host_ns;      // for each step: what it would take if the GPU took no time
};

// What one replay of a rank rests on.
struct RankRun {
  const Dependencies& graph;
  std::span<const double> factors;      // for each label
  std::span<const double> transfer_ns;  // for each port, as recorded
  // For each port, whether it may wait for another rank. The others are no sources of paths.
  const std::vector<bool>& waits;
};

absl::StatusOr<RankPaths> FindLongestPaths(const RankRun& run, std::span<const ReplayStep> steps);

// A piece of the critical path that lies within one rank. It ends when `node` is ready to start.
struct PathPiece {
  uint32_t node = 0;
  double from_ns = 0;
  double to_ns = 0;
};

// One delay or duration on such a piece.
struct PathLink {
  uint32_t label = 0;
  double ns = 0;  // in the replay
  // Where the recording has it. It is shorter than `ns` only if the replay strays from that.
  double start_ns = 0;
  double end_ns = 0;
  int32_t event = kNoEvent;
};

// Goes back along each of the pieces, when nothing is changed.
absl::Status WalkPath(const Dependencies& graph, std::span<const double> port_ends,
                      const std::vector<bool>& waits, std::span<const PathPiece> pieces,
                      const std::function<void(const PathLink&)>& visit);

}  // namespace purlin
