// A rank's graph while it is built (rank_graph.h): what the edges of its GPU (gpu_edges.h) and of
// its host (host_edges.h) both need to know.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "analysis/collectives/alignment.h"
#include "analysis/replay/graph_outline.h"
#include "analysis/replay/rank_graph.h"
#include "analysis/replay/stream_order.h"
#include "analysis/replay/time_labels.h"

namespace purlin {

// Launch latencies, gaps between kernels and wake-ups are 1 to 30 us in the real traces that were
// at hand. A delay far above that has a cause which the trace does not hold.
inline constexpr double kMaxLatencyNs = 100'000;

inline constexpr uint32_t kNoNode = UINT32_MAX;

struct GraphDraft {
  struct CallNodes {
    uint32_t start = kNoNode;
    uint32_t end = kNoNode;
    double staging_ns = 0;  // before its copy began
  };
  struct StepParts {
    ReplayStep step;
    std::vector<int32_t> earlier;      // the last events that were launched before it
    std::map<StreamId, int32_t> last;  // its own
    int32_t first = kNoEvent;
    std::vector<ReplayEdge> edges_of_first;
  };

  GraphDraft(const GraphInput& of, const GraphOutline& outline, RankGraph& out)
      : input(of),
        graph(out),
        exchanges(outline.exchanges),
        labels(of, exchanges, out),
        order(of.activity),
        marks(outline.marks),
        steps(marks.steady.size()),
        node_of_event(of.activity.events.size(), kNoNode),
        calls(of.activity.spans.size()) {}

  double At(int64_t time) const {
    return static_cast<double>(WrappingDifference(time, graph.origin));
  }
  double TimeOf(uint32_t node) const { return writer.TimeOf(node); }
  const HostSpan* CallOf(const GpuEvent& event) const { return TimedCallOf(input.activity, event); }

  // It gets the edges that were added since the node before it.
  uint32_t AddNode(double time, ReplayNode node = {}) {
    node.time = time;
    return writer.AddNode(node);
  }
  void AddEdge(uint32_t from, double delay, uint32_t label = TimeLabeller::kLatency,
               ReplayEdge::Role role = ReplayEdge::Role::kOther) {
    writer.AddEdge({delay, from, label, role});
  }
  void Count(uint32_t label, double ns, int64_t count) {
    graph.uses[label].count += count;
    graph.uses[label].ns += ns;
  }

  // Some tracers leave out the work that was launched before the recording. It shows as a long wait
  // without a cause, when next to nothing has run yet.
  bool IsBacklog(double wait_ns) const {
    // Times all GPU work before the wait. By judgement.
    constexpr double kBacklogFactor = 10;
    return wait_ns > std::max(kLongStretchNs, kBacklogFactor * launched_ns);
  }

  const GraphInput& input;
  RankGraph& graph;
  DependencyWriter writer;
  const std::vector<HostExchange>& exchanges;
  TimeLabeller labels;
  StreamOrder order;
  const MarkedSteps& marks;
  std::vector<StepParts> steps;
  std::vector<uint32_t> node_of_event;
  std::vector<CallNodes> calls;  // for each span
  int64_t launched = 0;          // events so far
  double launched_ns = 0;
  uint32_t backlog_end = 0;  // a node
};

}  // namespace purlin
