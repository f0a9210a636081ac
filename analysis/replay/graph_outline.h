// What a rank's graph (rank_graph.h) needs to know before its first node. All of it comes from the
// Activity alone, so it can be found on one core while another finds the rank's operators.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/replay/host_timeline.h"
#include "analysis/replay/marked_steps.h"
#include "analysis/replay/rank_graph.h"
#include "analysis/replay/usual_delays.h"

namespace purlin {

struct GraphOutline {
  // The arguments are those of GraphInput.
  static GraphOutline Of(const Activity& activity, std::span<const std::string> step_ranges,
                         std::optional<ServingPhase> phase = {});

  std::vector<HostExchange> exchanges;
  MarkedSteps marks;
  // The rest is set only if there is a steady step.
  bool has_calls = false;
  std::vector<HostPoint> points;
  // Empty if the rank has neither points nor events.
  std::optional<int64_t> origin;
  // Empty without points; events are then taken in the order of their starts.
  std::vector<PlacedEvent> launches;
  UsualDelays usual;
};

// The outline stands for the `step_ranges` and the `phase` of the input.
absl::StatusOr<RankGraph> BuildRankGraph(const GraphInput& input, const GraphOutline& outline);

}  // namespace purlin
