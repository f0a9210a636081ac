#include "analysis/forecast/busy_time.h"

#include <algorithm>
#include <array>
#include <cstdint>

namespace purlin {

std::vector<double> ShareBusyTime(std::span<const GpuInterval> intervals) {
  struct Edge {
    int64_t time;
    bool ends;
    uint32_t interval;

    auto operator<=>(const Edge&) const = default;
  };
  std::vector<Edge> edges;
  edges.reserve(2 * intervals.size());
  for (uint32_t i = 0; i < intervals.size(); ++i) {
    edges.push_back({intervals[i].time.start, false, i});
    edges.push_back({intervals[i].time.end, true, i});
  }
  std::ranges::sort(edges);

  // In the order of KernelWork: how many run, and what one that had always run would have got.
  struct Class {
    int64_t running = 0;
    double earned = 0;
  };
  std::array<Class, 3> classes;
  std::vector<double> shares(intervals.size());
  int64_t now = 0;
  for (const Edge& edge : edges) {
    const auto first = std::ranges::find_if(classes, [](const Class& c) { return c.running > 0; });
    if (first != classes.end()) {
      first->earned += static_cast<double>(edge.time - now) / static_cast<double>(first->running);
    }
    now = edge.time;
    Class& own = classes[static_cast<size_t>(intervals[edge.interval].work)];
    own.running += edge.ends ? -1 : 1;
    shares[edge.interval] += edge.ends ? own.earned : -own.earned;
    if (own.running == 0) own.earned = 0;
  }
  return shares;
}

}  // namespace purlin
