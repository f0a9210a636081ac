#include "analysis/trace/idle_causes.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/operators/call_roles.h"
#include "base/cancellation.h"
#include "base/intervals.h"

namespace purlin {
namespace {

using IdleCause = IdleCauses::IdleCause;

IdleCause IdleCauseOfSpan(SpanKind kind, std::string_view name) {
  if (kind != SpanKind::kCall && WaitsForInput(name)) return IdleCauses::kInput;
  if (kind == SpanKind::kRange || kind == SpanKind::kFreeRange) return IdleCauses::kHost;
  if (kind == SpanKind::kOperator) return IdleCauses::kLaunch;
  using enum CallEffect;
  const CallEffect effect = EffectOfCall(name);
  if (effect == kAllocate || effect == kFree) return IdleCauses::kAllocator;
  if (Synchronises(effect)) return IdleCauses::kSync;
  return effect == kCopy || effect == kBlockingCopy ? IdleCauses::kCopy : IdleCauses::kLaunch;
}

// A clock that runs only while the GPU waits for the host.
class LateClock {
 public:
  // In order of time.
  void Add(Interval late) {
    stretches_.push_back({late, total_});
    total_ += late.end - late.start;
  }
  int64_t total() const { return total_; }

  int64_t At(int64_t time) const {
    const auto later = std::ranges::upper_bound(stretches_, time, {},
                                                [](const Stretch& s) { return s.late.start; });
    if (later == stretches_.begin()) return 0;
    const auto& [late, before] = *std::prev(later);
    return before + std::min(time, late.end) - late.start;
  }

 private:
  struct Stretch {
    Interval late;
    int64_t before;
  };
  std::vector<Stretch> stretches_;
  int64_t total_ = 0;
};

void DivideLateTime(const Activity& activity, const absl::flat_hash_set<int64_t>& threads,
                    const LateClock& clock, IdleCauses& idle) {
  // By name, and by kind within that.
  std::vector<std::array<std::optional<IdleCause>, 4>> known(activity.texts.size());
  std::vector<std::pair<Interval, IdleCause>> doings;  // by the late clock
  for (const HostSpan& span : activity.spans) {
    if (span.start == kNullInt) continue;
    std::optional<IdleCause>& cause = known[span.name][static_cast<size_t>(span.kind)];
    if (!cause) cause = IdleCauseOfSpan(span.kind, activity.NameOf(span));
    const bool adds_nothing =
        cause == IdleCauses::kHost || (cause == IdleCauses::kLaunch && span.parent != kNoSpan);
    if (adds_nothing || !threads.contains(span.thread)) continue;
    const Interval late = {clock.At(span.start), clock.At(span.end)};
    if (late.end > late.start) doings.emplace_back(late, *cause);
  }
  std::ranges::sort(doings, {}, [](const auto& doing) { return doing.first.start; });
  // Each covers its cause and those before it.
  std::array<IntervalUnion, IdleCauses::kHost> covered;
  for (const auto& [late, cause] : doings) {
    for (size_t i = cause; i < covered.size(); ++i) covered[i].Add(late);
  }
  int64_t explained = 0;
  for (size_t i = 0; i < covered.size(); ++i) {
    idle.ns[i] = static_cast<double>(covered[i].length() - explained);
    explained = covered[i].length();
  }
  idle.ns[IdleCauses::kHost] = static_cast<double>(clock.total() - explained);
}

}  // namespace

IdleCauses IdleCauses::Of(const Activity& activity, bool include_unlinked) {
  const auto counts = [&](const GpuEvent& event) { return include_unlinked || !event.unlinked; };
  std::vector<int64_t> file_ends;
  for (const GpuEvent& event : activity.events) {
    UnwindIfCancelled();
    if (event.shard >= file_ends.size()) file_ends.resize(event.shard + 1, INT64_MIN);
    if (counts(event)) file_ends[event.shard] = std::max(file_ends[event.shard], event.end);
  }
  IdleCauses idle;
  LateClock clock;
  absl::flat_hash_set<int64_t> threads;
  int64_t busy_until = INT64_MIN;
  int64_t observed_until = INT64_MIN;  // the time between two recordings is not idle time
  for (const GpuEvent& event : activity.events) {
    UnwindIfCancelled();
    if (!counts(event)) continue;
    const HostSpan* call = event.cause == kNoSpan ? nullptr : &activity.spans[event.cause];
    const bool has_call = call != nullptr && call->kind == SpanKind::kCall && call->end != kNullInt;
    if (has_call) threads.insert(call->thread);
    if (event.start > busy_until && event.start <= observed_until) {
      const int64_t launched =
          has_call ? std::clamp(call->end, busy_until, event.start) : busy_until;
      if (launched > busy_until) clock.Add({busy_until, launched});
      idle.ns[has_call ? kQueued : kUnknown] += static_cast<double>(event.start - launched);
    }
    busy_until = std::max(busy_until, event.end);
    observed_until = std::max(observed_until, file_ends[event.shard]);
  }
  if (clock.total() > 0) DivideLateTime(activity, threads, clock, idle);
  return idle;
}

void IdleCauses::Merge(const IdleCauses& other, double weight) {
  for (size_t i = 0; i < kCount; ++i) ns[i] += weight * other.ns[i];
}

double IdleCauses::total_ns() const { return std::accumulate(ns.begin(), ns.end(), 0.0); }

}  // namespace purlin
