// Deals hardware counters to profiler passes. Each block of a GPU has only a few counter registers.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace purlin {

using CounterNames = std::vector<std::string>;

// As few passes as the blocks' limits allow, with each counter once. A group holds the counters of
// one metric, which share a pass where they fit, since two runs never count quite alike.
absl::StatusOr<std::vector<CounterNames>> PackCounters(std::string_view gfx,
                                                       std::span<const CounterNames> groups);

// What rocprofv3 calls a counter of the metric catalogue on this architecture; empty if it has
// none.
std::string ProfilerCounterName(std::string_view gfx, const std::string& counter);

// rocprofv3 must be told what one L2 channel's counter, a level's running sum and a few totals are.
// This gives the expression for those, and is empty for the counters that it knows.
std::string CounterExpression(std::string_view counter, int channels_per_die);

}  // namespace purlin
