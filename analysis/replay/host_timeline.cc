#include "analysis/replay/host_timeline.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "analysis/operators/kernel_traits.h"
#include "base/strings.h"

namespace purlin {
namespace {

// Threads that run side by side alternate every call or two. One that takes over, as for a backward
// pass, makes many calls in a row. By judgement.
constexpr size_t kMinCallsPerTurn = 4;

CallEffect EffectOfCall(std::string_view name) {
  using enum CallEffect;
  if (!name.starts_with("hip") && !name.starts_with("cu")) return kNone;
  if (Mentions(name, {"DeviceSynchronize", "CtxSynchronize"})) return kDeviceSync;
  if (Contains(name, "StreamSynchronize")) return kStreamSync;
  if (Contains(name, "EventSynchronize")) return kEventSync;
  if (Contains(name, "StreamWaitEvent")) return kStreamWait;
  if (Contains(name, "EventRecord")) return kRecordEvent;
  if (Contains(name, "Memcpy")) return Contains(name, "Async") ? kCopy : kBlockingCopy;
  if (Contains(name, "Free")) return Contains(name, "Async") ? kAllocate : kFree;
  return Mentions(name, {"Malloc", "Alloc", "MemCreate", "MemMap", "MemUnmap", "MemRelease",
                         "MemSetAccess", "HostRegister", "HostUnregister"})
             ? kAllocate
             : kNone;
}

struct ThreadCalls {
  std::vector<std::pair<int32_t, CallEffect>> calls;  // spans, by start
  std::vector<int32_t> inputs;                        // ranges in which it waits for a batch
  Interval extent = {INT64_MAX, INT64_MIN};
  int64_t launches = 0;
  int64_t spans = 0;
  bool runs_autograd = false;
};

std::map<int64_t, ThreadCalls> CallsByThread(const Activity& activity) {
  std::vector<bool> launches(activity.spans.size());
  for (const GpuEvent& event : activity.events) {
    if (event.cause != kNoSpan) launches[event.cause] = true;
  }
  std::vector<std::optional<CallEffect>> effects(activity.texts.size());
  std::map<int64_t, ThreadCalls> threads;
  for (int32_t i = 0; i < std::ssize(activity.spans); ++i) {
    const HostSpan& span = activity.spans[i];
    if (span.start == kNullInt) continue;
    const std::string& name = activity.NameOf(span);
    ThreadCalls& thread = threads[span.thread];
    thread.extent = {std::min(thread.extent.start, span.start),
                     std::max(thread.extent.end, span.end)};
    ++thread.spans;
    CallEffect effect = CallEffect::kNone;
    if (span.kind == SpanKind::kCall) {
      if (!effects[span.name]) effects[span.name] = EffectOfCall(name);
      effect = *effects[span.name];
    } else if (span.kind != SpanKind::kOperator) {
      if (span.end > span.start && ContainsIgnoringCase(name, "DataLoader")) {
        thread.inputs.push_back(i);
      }
    } else if (span.parent == kNoSpan) {
      thread.runs_autograd = thread.runs_autograd || name.starts_with("autograd::engine::");
      if (activity.events.empty()) effect = CallEffect::kCpuOperator;
    }
    if (launches[i] && effect == CallEffect::kNone) effect = CallEffect::kLaunch;
    thread.launches += launches[i] || effect == CallEffect::kCpuOperator ? 1 : 0;
    if (effect != CallEffect::kNone) thread.calls.emplace_back(i, effect);
  }
  return threads;
}

bool TakesTurns(const Activity& activity, const ThreadCalls& main, const ThreadCalls& other) {
  size_t turns = 0;
  size_t overlaps = 0;
  size_t before = 0;  // the main thread's calls that began before this one
  for (const auto& [call, effect] : other.calls) {
    const int64_t start = activity.spans[call].start;
    const size_t earlier = before;
    while (before < main.calls.size() && activity.spans[main.calls[before].first].start <= start) {
      ++before;
    }
    turns += before != earlier ? 1 : 0;
    overlaps += before > 0 && activity.spans[main.calls[before - 1].first].end > start ? 1 : 0;
  }
  return overlaps == 0 && (other.runs_autograd || turns * kMinCallsPerTurn <= other.calls.size());
}

}  // namespace

std::vector<HostPoint> FindHostPoints(const Activity& activity, std::span<const Interval> steps) {
  using enum HostPoint::Kind;
  const std::map<int64_t, ThreadCalls> threads = CallsByThread(activity);
  if (threads.empty()) return {};
  const auto& [main_id, main] = *std::ranges::max_element(threads, {}, [](const auto& entry) {
    const ThreadCalls& thread = entry.second;
    return std::tuple(thread.launches > 0, !thread.runs_autograd, thread.launches, thread.spans);
  });
  // Each with its place among the points of the same time.
  std::vector<std::pair<HostPoint, HostPoint::Kind>> points;
  const auto add = [&](HostPoint point, int64_t end, HostPoint::Kind end_kind) {
    const HostPoint start = points.emplace_back(point, point.kind).first;
    point.time = std::max(end, start.time);
    point.kind = end_kind;
    points.emplace_back(point, point.time == start.time ? start.kind : end_kind);
  };
  Interval extent = main.extent;
  uint32_t timelines = 1;
  for (const auto& [id, thread] : threads) {
    if (id != main_id && thread.launches == 0) continue;
    const uint32_t timeline = id == main_id || TakesTurns(activity, main, thread) ? 0 : timelines++;
    extent = {std::min(extent.start, thread.extent.start), std::max(extent.end, thread.extent.end)};
    for (const auto& [call, effect] : thread.calls) {
      const HostSpan& span = activity.spans[call];
      // A range or an operator that launches by itself may hold anything else too.
      const bool is_moment = span.kind != SpanKind::kCall && effect == CallEffect::kLaunch;
      add({span.start, id, kCallStart, effect, call, timeline}, is_moment ? span.start : span.end,
          kCallEnd);
    }
    for (const int32_t input : thread.inputs) {
      const HostSpan& span = activity.spans[input];
      add({span.start, id, kInputStart, CallEffect::kNone, input, timeline}, span.end, kInputEnd);
    }
  }
  if (steps.empty()) steps = {&extent, 1};
  for (int32_t i = 0; i < std::ssize(steps); ++i) {
    add({steps[i].start, main_id, kStepStart, CallEffect::kNone, i}, steps[i].end, kStepEnd);
  }
  std::ranges::stable_sort(
      points, {}, [](const auto& entry) { return std::pair(entry.first.time, entry.second); });
  std::vector<HostPoint> sorted;
  sorted.reserve(points.size());
  for (const auto& [point, place] : points) sorted.push_back(point);
  return sorted;
}

}  // namespace purlin
