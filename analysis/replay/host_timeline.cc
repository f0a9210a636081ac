#include "analysis/replay/host_timeline.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "base/cancellation.h"

namespace purlin {
namespace {

// Threads that run side by side alternate every call or two. One that takes over, as for a backward
// pass, makes many calls in a row. By judgement.
constexpr size_t kMinCallsPerTurn = 4;
// Older traces round both to a microsecond.
constexpr int64_t kMaxOverrunNs = 2'000;
// An allocator asks after a few events in passing. A loop that waits asks more often, and for
// longer.
constexpr size_t kMinPolls = 4;
constexpr int64_t kMinPollingNs = 100'000;

struct ThreadCall {
  int32_t span = kNoSpan;
  CallEffect effect = CallEffect::kNone;
  Interval time;
};

struct ThreadCalls {
  std::vector<ThreadCall> calls;  // by start
  std::vector<int32_t> inputs;    // ranges in which it waits for a batch
  Interval extent = {INT64_MAX, INT64_MIN};
  int64_t launches = 0;
  int64_t spans = 0;
  bool runs_autograd = false;
};

// Keeps a run of polls, as one call, if GPU work ended between the last two of them.
void JoinPolls(const Activity& activity, std::vector<ThreadCall>& calls,
               std::vector<int64_t>& gpu_ends) {
  size_t kept = 0;
  for (size_t first = 0, end = 0; first < calls.size(); first = end) {
    end = first + 1;
    if (calls[first].effect != CallEffect::kPoll) {
      calls[kept++] = calls[first];
      continue;
    }
    while (end < calls.size() && calls[end].effect == CallEffect::kPoll) ++end;
    const Interval time = {calls[first].time.start, calls[end - 1].time.end};
    if (end - first < kMinPolls || time.end - time.start < kMinPollingNs) continue;
    if (gpu_ends.empty()) {
      for (const GpuEvent& event : activity.events) gpu_ends.push_back(event.end);
      std::ranges::sort(gpu_ends);
    }
    const auto ended =
        std::ranges::lower_bound(gpu_ends, calls[end - 2].time.start - kMinPollingNs);
    if (ended != gpu_ends.end() && *ended <= time.end) {
      calls[kept++] = {calls[end - 1].span, CallEffect::kPoll, time};
    }
  }
  calls.resize(kept);
}

std::map<int64_t, ThreadCalls> CallsByThread(const Activity& activity) {
  using enum CallEffect;
  std::vector<CallEffect> launches(activity.spans.size(), kNone);
  for (const GpuEvent& event : activity.events) {
    if (event.cause != kNoSpan) launches[event.cause] = kLaunch;
  }
  for (const auto& [call, lost] : activity.empty_launches)
    launches[call] = lost ? kLostLaunch : kLaunch;
  std::vector<std::optional<CallEffect>> effects(activity.texts.size());
  std::vector<std::optional<bool>> inputs(activity.texts.size());
  // The program used a GPU, of whose kernels none is recorded. Any call may have waited for it.
  const bool lost_all =
      !activity.empty_launches.empty() &&
      std::ranges::count(activity.events, GpuEvent::Kind::kKernel, &GpuEvent::kind) == 0;
  std::map<int64_t, ThreadCalls> threads;
  for (int32_t i = 0; i < std::ssize(activity.spans); ++i) {
    const HostSpan& span = activity.spans[i];
    if (span.start == kNullInt) continue;
    const std::string& name = activity.NameOf(span);
    ThreadCalls& thread = threads[span.thread];
    thread.extent = {std::min(thread.extent.start, span.start),
                     std::max(thread.extent.end, span.end)};
    ++thread.spans;
    CallEffect effect = kNone;
    if (!inputs[span.name]) inputs[span.name] = WaitsForInput(name);
    if (span.kind == SpanKind::kCall) {
      if (!effects[span.name]) effects[span.name] = EffectOfCall(name);
      effect = *effects[span.name];
    } else if (*inputs[span.name]) {
      if (span.end > span.start) thread.inputs.push_back(i);
    } else if (span.kind == SpanKind::kOperator && span.parent == kNoSpan) {
      thread.runs_autograd = thread.runs_autograd || name.starts_with("autograd::engine::");
      if (activity.events.empty() && !IsHostExchange(name)) effect = kCpuOperator;
    }
    // Without GPU work, a launch call is only a part of its operator.
    if (effect == kNone && !activity.events.empty()) effect = launches[i];
    thread.launches += launches[i] == kLaunch || effect == kCpuOperator ? 1 : 0;
    if (lost_all && effect != kNone) effect = kLostLaunch;
    // A range or an operator that launches by itself may hold anything else too.
    const bool is_moment = span.kind != SpanKind::kCall && effect == kLaunch;
    if (effect != kNone)
      thread.calls.push_back({i, effect, {span.start, is_moment ? span.start : span.end}});
  }
  std::vector<int64_t> gpu_ends;
  for (auto& [id, thread] : threads) JoinPolls(activity, thread.calls, gpu_ends);
  return threads;
}

bool TakesTurns(const ThreadCalls& main, const ThreadCalls& other) {
  size_t turns = 0;
  size_t overlaps = 0;
  size_t before = 0;  // the main thread's calls that began before this one
  for (const ThreadCall& call : other.calls) {
    const int64_t start = call.time.start;
    const size_t earlier = before;
    while (before < main.calls.size() && main.calls[before].time.start <= start) {
      ++before;
    }
    turns += before != earlier ? 1 : 0;
    overlaps += before > 0 && main.calls[before - 1].time.end > start ? 1 : 0;
  }
  return overlaps == 0 && (other.runs_autograd || turns * kMinCallsPerTurn <= other.calls.size());
}

// A trace rounds starts and lengths apart, so a call may seem to end just after the range around
// it. Its whole time would then count as host code.
void EndCallsWithinRanges(std::vector<HostPoint>& points) {
  using enum HostPoint::Kind;
  for (auto end = points.begin(); end != points.end(); ++end) {
    if (end->kind != kCallEnd) continue;
    auto place = end;
    while (place != points.begin() && place[-1].kind != kCallStart && place[-1].kind != kCallEnd &&
           end->time - place[-1].time <= kMaxOverrunNs) {
      --place;
    }
    end->time = place->time;
    std::rotate(place, end, end + 1);
  }
}

}  // namespace

std::vector<HostPoint> FindHostPoints(const Activity& activity, std::span<const Interval> steps,
                                      std::span<const HostExchange> exchanges) {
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
  std::set<int64_t> workers;  // of a communication library
  for (const HostExchange& exchange : exchanges) {
    if (exchange.on_worker) workers.insert(activity.spans[exchange.span].thread);
  }
  std::map<int64_t, uint32_t> timeline_of;
  for (const auto& [id, thread] : threads) {
    const bool only_helps = activity.events.empty() && workers.contains(id);
    if (id != main_id && (thread.launches == 0 || only_helps)) continue;
    const uint32_t timeline = id == main_id || TakesTurns(main, thread) ? 0 : timelines++;
    timeline_of[id] = timeline;
    extent = {std::min(extent.start, thread.extent.start), std::max(extent.end, thread.extent.end)};
    for (const ThreadCall& call : thread.calls) {
      UnwindIfCancelled();
      add({call.time.start, id, kCallStart, call.effect, call.span, timeline}, call.time.end,
          kCallEnd);
    }
    for (const int32_t input : thread.inputs) {
      const HostSpan& span = activity.spans[input];
      add({span.start, id, kInputStart, CallEffect::kNone, input, timeline}, span.end, kInputEnd);
    }
  }
  for (int32_t i = 0; i < std::ssize(exchanges); ++i) {
    const HostSpan& span = activity.spans[exchanges[i].span];
    const int64_t thread = exchanges[i].on_worker ? main_id : span.thread;
    // A thread that gives the GPU no work may wait for messages all the time, and harm nobody.
    if (!timeline_of.contains(thread)) continue;
    add({span.start, thread, kExchangeStart, CallEffect::kNone, i, timeline_of[thread]}, span.end,
        kExchangeEnd);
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
  EndCallsWithinRanges(sorted);
  return sorted;
}

}  // namespace purlin
