// The delays of a rank where nothing holds its work up, and how much work its queue has held.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "analysis/operators/activity.h"

namespace purlin {

// Null unless the event has a call with times.
inline const HostSpan* TimedCallOf(const Activity& activity, const GpuEvent& event) {
  const HostSpan* call = event.cause == kNoSpan ? nullptr : &activity.spans[event.cause];
  return call != nullptr && call->start != kNullInt ? call : nullptr;
}

// An event, and the number of host points that come before it.
struct PlacedEvent {
  uint32_t place;
  int32_t event;

  auto operator<=>(const PlacedEvent&) const = default;
};

struct UsualDelays {
  // `launches` are in order, and may be left out if no event has a call.
  static UsualDelays Of(const Activity& activity, int64_t origin, bool has_calls,
                        std::span<const PlacedEvent> launches);

  // How many of the first `launched` events have not ended by `time`. Only for a rank with calls.
  int64_t Outstanding(int64_t launched, int64_t time) const;

  double gap = 0;                         // between two queued kernels
  double latency = 0;                     // from a launch to its kernel, on an idle GPU
  std::map<TextId, double> quick_launch;  // the shortest call of each name
  int64_t queue_depth = 0;                // the most events that were ever outstanding
  std::vector<int64_t> ends;              // of all events, sorted
};

}  // namespace purlin
