#include "analysis/replay/usual_delays.h"

#include <algorithm>

#include "analysis/collectives/alignment.h"
#include "analysis/operators/call_roles.h"
#include "base/cancellation.h"
#include "base/statistics.h"

namespace purlin {
namespace {

// The usual delays of a rank are its medians, up to this.
constexpr double kMaxUsualDelayNs = 10'000;
// Between two queued kernels, where a recording has no such pair to measure.
constexpr double kDefaultGapNs = 1'500;
// No quick launch takes longer. By judgement.
constexpr double kMaxLaunchCallNs = 10'000;

}  // namespace

UsualDelays UsualDelays::Of(const Activity& activity, int64_t origin, bool has_calls,
                            std::span<const PlacedEvent> launches) {
  const auto at = [&](int64_t time) {
    return static_cast<double>(WrappingDifference(time, origin));
  };
  UsualDelays usual;
  std::vector<double> gaps;
  gaps.reserve(activity.events.size());
  std::vector<double> latencies;
  std::map<StreamId, int64_t> free_at;
  for (const GpuEvent& event : activity.events) {
    UnwindIfCancelled();
    const HostSpan* call = TimedCallOf(activity, event);
    int64_t& before = free_at.try_emplace(event.StreamOf(), origin).first->second;
    if (call != nullptr && call->end >= before) {
      latencies.push_back(at(event.start) - at(call->end));
    } else if (call == nullptr || at(call->end) + kMaxUsualDelayNs < at(before)) {
      if (event.work != KernelWork::kCommunication) gaps.push_back(at(event.start) - at(before));
    }
    before = event.end;
    if (has_calls) usual.ends.push_back(event.end);
    if (call == nullptr) continue;
    // In a recording whose queue is always full, no launch of a kernel shows its own cost.
    const auto [quick, is_new] = usual.quick_launch.try_emplace(call->name, kMaxLaunchCallNs);
    const double ns = at(call->end) - at(call->start);
    const bool first_graph =
        is_new && RoleOfCall(activity.NameOf(*call)) == CallRole::kLaunchesGraph;
    quick->second = first_graph ? ns : std::min(quick->second, ns);
  }
  const auto median = [](std::vector<double> delays) {
    return delays.empty() ? 0 : std::clamp(Median(std::move(delays)), 0.0, kMaxUsualDelayNs);
  };
  usual.gap = gaps.empty() ? kDefaultGapNs : median(std::move(gaps));
  usual.latency = median(std::move(latencies));
  if (!std::ranges::is_sorted(usual.ends)) std::ranges::stable_sort(usual.ends);
  for (int64_t i = 0; i < std::ssize(launches); ++i) {
    if (const HostSpan* call = TimedCallOf(activity, activity.events[launches[i].event])) {
      usual.queue_depth = std::max(usual.queue_depth, usual.Outstanding(i, call->end));
    }
  }
  return usual;
}

int64_t UsualDelays::Outstanding(int64_t launched, int64_t time) const {
  return launched - (std::ranges::upper_bound(ends, time) - ends.begin());
}

}  // namespace purlin
