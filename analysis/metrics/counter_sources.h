// Which profiling pass each counter's values came from, so that a user can check a metric by hand.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/metrics/group_launches.h"

namespace purlin {

// The values that one pass gave one counter, over all ranks.
struct CounterTotals {
  int64_t launches = 0;
  double sum = 0;
  double low = kNullDouble;
  double high = kNullDouble;
};
// By the epoch of the push and the pass's file. Empty for a counter that was not measured.
using CounterPasses = std::map<std::pair<int64_t, std::string>, CounterTotals>;
using CounterSources = std::map<std::string, CounterPasses>;

// A launch counts only in the pass that the metrics take its value from.
absl::StatusOr<CounterSources> FindCounterSources(GroupLaunches& launches,
                                                  const std::vector<std::string>& counters);

}  // namespace purlin
