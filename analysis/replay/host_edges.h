// Adds the points of a rank's host (host_timeline.h) to its graph, each with an edge along its
// thread, and edges from the GPU work or the exchange that it waited for.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "analysis/operators/steps.h"
#include "analysis/replay/graph_draft.h"
#include "analysis/replay/usual_delays.h"

namespace purlin {

class HostEdges {
 public:
  HostEdges(GraphDraft& draft, const UsualDelays& usual)
      : draft_(draft),
        activity_(draft.input.activity),
        usual_(usual),
        node_of_exchange_(draft.exchanges.size(), kNoNode) {}

  // In order. The point must outlive this.
  void AddPoint(const HostPoint& point);
  uint32_t main_node() const { return timelines_[0].node; }

 private:
  struct Timeline {
    const HostPoint* last = nullptr;
    uint32_t node = 0;
    int32_t input = kNoSpan;
    int64_t call_start = INT64_MIN;  // of its latest call
    std::vector<int32_t> awaited;    // the events that its latest call waited for
    bool in_exchange = false;        // one that blocks it
  };

  bool InSteadyStep() const;
  void AddHostEdge(const HostPoint& point, double ns, uint32_t label, int64_t count);
  int32_t EventThatMadeRoom(const HostSpan& call) const;
  bool IsSlowLaunch(const HostPoint& point, double ns) const;
  void AddCallEdges(const HostPoint& point, double ns);
  static bool IsOccupied(const Timeline& line);
  void StartExchange(const HostPoint& point, Timeline& line);
  void EndExchange(const HostPoint& point, Timeline& line);
  void AdvanceTimeline(const HostPoint& point, Timeline& line);

  GraphDraft& draft_;
  const Activity& activity_;
  const UsualDelays& usual_;
  std::vector<Timeline> timelines_ = {Timeline()};
  int32_t step_ = kNoStep;  // that the main thread is in
  std::vector<uint32_t> node_of_exchange_;
  // Nodes that the main timeline has not been seen to wait for.
  std::vector<uint32_t> ended_exchanges_;
  std::map<CollectiveKind, uint32_t> host_kinds_;
};

}  // namespace purlin
