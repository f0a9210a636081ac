// Adds a rank's GPU events to its graph, each with edges from its launch, from its stream, and from
// the work of other streams that it waited for.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "analysis/replay/graph_draft.h"
#include "analysis/replay/usual_delays.h"

namespace purlin {

class GpuEdges {
 public:
  GpuEdges(GraphDraft& draft, const UsualDelays& usual);

  // In order of launch. `host_node` is the latest of the main timeline.
  void AddEvent(int32_t index, uint32_t host_node);
  // Sets LabelUse::factor, once all events are added.
  void SetFactors();

 private:
  bool IsStaged(const GpuEvent& event, const ReplayEdge& decides) const;
  void FinishEvent(int32_t index);

  GraphDraft& draft_;
  const Activity& activity_;
  const UsualDelays& usual_;
  absl::flat_hash_map<int32_t, const CollectiveKind*> port_kinds_;  // by event
  std::vector<std::pair<double, double>> scaled_ns_;  // by label: without and with the factors
};

}  // namespace purlin
