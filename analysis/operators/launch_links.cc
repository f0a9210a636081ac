#include "analysis/operators/launch_links.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "analysis/operators/call_roles.h"
#include "analysis/operators/lost_kernels.h"
#include "analysis/operators/span_loader.h"
#include "base/cancellation.h"
#include "shard/host_schema.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// The end of any recording may cut off a few launches, even most of a very short one. By judgement.
constexpr int64_t kFewLaunches = 50;

// How many records may be missing for a reason that already has its own warning.
int64_t RecordsSetAside(std::span<const OpenShard* const> sources,
                        std::span<const GpuEvent> events) {
  const ShardTable* launches = sources.front()->shard->FindTable(schema::kLaunches);
  int64_t count = launches == nullptr ? 0 : static_cast<int64_t>(launches->rows());
  count -= std::ranges::count(events, GpuEvent::Kind::kKernel, &GpuEvent::kind);
  for (const OpenShard* source : sources) {
    for (const pb::Skip& skip : source->shard->info().skips()) {
      const auto is = [&](const SkipKind& kind) { return skip.kind() == kind.name; };
      if (is(skips::kDamagedFile) || is(skips::kDamagedParts) || is(skips::kCutRecord)) {
        return INT32_MAX;
      }
      if (is(skips::kMalformedLine) || is(skips::kMalformedRecord)) count += skip.count();
    }
  }
  return count;
}

class Linker {
 public:
  Linker(size_t first_span, std::span<GpuEvent> events, Activity& activity)
      : first_span_(static_cast<int32_t>(first_span)),
        events_(events),
        activity_(activity),
        spans_(activity.spans),
        roles_(activity.texts) {}

  void Link(std::span<const OpenShard* const> sources) {
    const OpenShard& own = *sources.front();
    LinkById();
    SurveyCalls();
    // Its reader has warned of these.
    if (HasProperty(*own.shard, schema::kHostOnlyProperty)) {
      for (const int32_t call : FindEmptyLaunches())
        activity_.empty_launches.push_back({call, /*lost=*/true});
      return;
    }
    const bool has_every_call = HasProperty(*own.shard, schema::kEveryLaunchCallProperty);
    const auto has_id = [](const GpuEvent& event) { return event.correlation != kNullInt; };
    // A counter pass may leave kernels out on purpose, and some formats have no ids at all.
    if (calls_.first_start == INT64_MAX || own.shard->info().role() != pb::ShardInfo::LAUNCHES ||
        (!has_every_call && std::ranges::none_of(events_, has_id))) {
      return;
    }
    std::vector<int32_t> empty = FindEmptyLaunches();
    UntieRepeats(empty.size());

    int64_t untied = 0;
    std::vector<GpuEvent*> faulty;
    for (GpuEvent* event : SetApartEarlierWork(empty, has_every_call)) {
      const bool is_faulty = event->IsProgramKernel() && !HasSoundId(*event);
      if (is_faulty) faulty.push_back(event);
      // Where only some libraries are traced, work without a call is no fault.
      untied += static_cast<int64_t>(has_every_call || is_faulty);
    }
    const int64_t set_aside = RecordsSetAside(sources, events_);
    if (untied > set_aside) {
      CountSkip(activity_.skips, skips::kUntiedEvents, {.count = untied, .file = own.path});
    }
    if (PairInOrder(faulty, empty)) faulty.clear();
    if (empty.empty()) return;

    const std::vector<EmptyLaunch> judged =
        JudgeEmptyLaunches(spans_, events_, empty, calls_.last_device_wait);
    const int64_t lost =
        std::ranges::count_if(judged, &EmptyLaunch::lost) - std::ssize(faulty) - set_aside;
    CountSkip(activity_.skips, skips::kLostKernels,
              {.count = std::max<int64_t>(0, lost), .file = own.path});
    // Otherwise nothing tells which of the calls have kernels after all.
    if (!faulty.empty()) return;
    const int64_t cut = std::ranges::count(judged, false, &EmptyLaunch::lost) - set_aside;
    if (cut > std::max(kFewLaunches, 2 * std::ssize(events_))) {
      CountSkip(activity_.skips, skips::kUnfinishedKernels, {.count = cut, .file = own.path});
    }
    std::ranges::copy_if(judged, std::back_inserter(activity_.empty_launches),
                         [&](const EmptyLaunch& launch) { return !launch.lost || lost > 0; });
  }

 private:
  struct Calls {
    int64_t lowest_id = INT64_MAX;  // of those above 0
    int64_t highest_id = 0;
    int64_t first_start = INT64_MAX;
    int64_t last_device_wait = INT64_MIN;  // its start
    std::vector<int32_t> capture_bounds;   // by start
  };

  int64_t StartOf(int32_t span) const { return spans_[span].start; }
  void SortByStart(std::vector<int32_t>& spans) const {
    std::ranges::stable_sort(spans, {}, [&](int32_t span) { return StartOf(span); });
  }

  void LinkById() {
    absl::flat_hash_map<int64_t, int32_t> causes;
    std::map<int64_t, std::vector<int32_t>> shared;  // ids that several calls have
    for (int32_t i = first_span_; i < std::ssize(spans_); ++i) {
      const HostSpan& span = spans_[i];
      if (span.correlation == kNullInt) continue;
      int32_t& cause = causes.try_emplace(span.correlation, i).first->second;
      if (cause == i || span.kind != SpanKind::kCall) continue;
      // A call says more than a range or an operator with the same number.
      if (spans_[cause].kind != SpanKind::kCall) {
        cause = i;
      } else if (span.start != kNullInt &&
                 (span.parent == kNoSpan || spans_[span.parent].correlation != span.correlation)) {
        shared.try_emplace(span.correlation, 1, cause).first->second.push_back(i);
      }
    }
    for (auto& [id, calls] : shared) SortByStart(calls);
    for (GpuEvent& event : events_) {
      UnwindIfCancelled();
      const auto found = causes.find(event.correlation);
      if (found == causes.end()) continue;
      const auto rivals = shared.find(event.correlation);
      if (rivals == shared.end()) {
        event.cause = found->second;
      } else if (event.correlation != 0) {  // numbered anew, as where recordings were joined
        const std::vector<int32_t>& calls = rivals->second;
        const auto later = std::ranges::upper_bound(calls, event.start, {},
                                                    [&](int32_t call) { return StartOf(call); });
        event.cause = later == calls.begin() ? *later : *std::prev(later);
      }
    }
  }

  void SurveyCalls() {
    for (int32_t i = first_span_; i < std::ssize(spans_); ++i) {
      const HostSpan& span = spans_[i];
      if (span.kind != SpanKind::kCall || span.start == kNullInt) continue;
      if (span.correlation == kNullInt) continue;
      calls_.first_start = std::min(calls_.first_start, span.start);
      if (span.correlation > 0) calls_.lowest_id = std::min(calls_.lowest_id, span.correlation);
      calls_.highest_id = std::max(calls_.highest_id, span.correlation);
      const CallRole role = roles_.Of(span);
      if (role == CallRole::kWaitsForDevice) {
        calls_.last_device_wait = std::max(calls_.last_device_wait, span.start);
      } else if (role == CallRole::kBeginsCapture || role == CallRole::kEndsCapture) {
        calls_.capture_bounds.push_back(i);
      }
    }
    SortByStart(calls_.capture_bounds);
  }

  // A launch into a graph that is being captured runs nothing. The recording may have begun or
  // ended during a capture.
  bool IsCaptured(int32_t call) {
    const std::vector<int32_t>& bounds = calls_.capture_bounds;
    const auto next = std::ranges::upper_bound(bounds, StartOf(call), {},
                                               [&](int32_t bound) { return StartOf(bound); });
    return (next != bounds.end() && roles_.Of(spans_[*next]) == CallRole::kEndsCapture) ||
           (next != bounds.begin() &&
            roles_.Of(spans_[*std::prev(next)]) == CallRole::kBeginsCapture);
  }

  // By start. Of a runtime call and the driver call within it, only the outer one counts.
  std::vector<int32_t> FindEmptyLaunches() {
    std::vector<bool> has_work(spans_.size());
    for (const GpuEvent& event : events_) {
      for (int32_t span = event.cause; span != kNoSpan && !has_work[span];
           span = spans_[span].parent) {
        has_work[span] = true;
      }
    }
    std::vector<int32_t> empty;
    for (int32_t i = first_span_; i < std::ssize(spans_); ++i) {
      const HostSpan& span = spans_[i];
      if (has_work[i] || span.correlation == kNullInt || !roles_.Launches(span)) continue;
      const bool is_inner = span.parent != kNoSpan && roles_.Launches(spans_[span.parent]);
      if (!is_inner && !IsCaptured(i)) empty.push_back(i);
    }
    SortByStart(empty);
    return empty;
  }

  // A call that launches one kernel keeps the first of several with its id, if there are enough
  // calls without a kernel for the others.
  void UntieRepeats(size_t empty_launches) {
    if (empty_launches == 0) return;
    absl::flat_hash_map<int32_t, GpuEvent*> firsts;
    std::vector<GpuEvent*> repeats;
    for (GpuEvent& event : events_) {
      UnwindIfCancelled();
      if (event.cause == kNoSpan || !event.IsProgramKernel()) continue;
      const HostSpan& cause = spans_[event.cause];
      if (roles_.Of(cause) == CallRole::kLaunchesKernel) {
        GpuEvent*& first = firsts.try_emplace(event.cause, &event).first->second;
        if (first == &event) continue;
        repeats.push_back(event.start < first->start ? std::exchange(first, &event) : &event);
      } else if (event.correlation == 0 && cause.kind == SpanKind::kCall &&
                 !roles_.Launches(cause)) {
        repeats.push_back(&event);
      }
    }
    if (repeats.size() > empty_launches) return;
    for (GpuEvent* event : repeats) {
      event->cause = kNoSpan;
      event->correlation = kNullInt;
    }
  }

  bool HasSoundId(const GpuEvent& event) const {
    return event.correlation > 0 && event.correlation <= calls_.highest_id;
  }

  // Of the events without a call, marks those launched before the recording if `marks`, and returns
  // the others by start.
  std::vector<GpuEvent*> SetApartEarlierWork(std::span<const int32_t> empty, bool marks) {
    std::vector<GpuEvent*> loose;
    for (GpuEvent& event : events_) {
      UnwindIfCancelled();
      if (event.cause == kNoSpan) loose.push_back(&event);
    }
    if (loose.empty()) return loose;
    std::ranges::stable_sort(loose, {}, &GpuEvent::start);
    std::map<StreamId, int64_t> first_linked;
    int64_t first_of_all = INT64_MAX;
    for (const GpuEvent& event : events_) {
      if (event.cause == kNoSpan) continue;
      int64_t& first = first_linked.try_emplace(event.StreamOf(), event.start).first->second;
      first = std::min(first, event.start);
      first_of_all = std::min(first_of_all, event.start);
    }
    const auto follows_linked = [&](const GpuEvent& event) {
      const auto found = first_linked.find(event.StreamOf());
      return found != first_linked.end() && found->second < event.start;
    };
    // The start of the last event that its id shows to be earlier work.
    int64_t backlog = INT64_MIN;
    for (const GpuEvent* event : loose) {
      const bool lower = event->correlation > 0 && event->correlation < calls_.lowest_id;
      if (lower && !follows_linked(*event)) backlog = event->start;
    }
    const int64_t first_launch =
        std::min(first_of_all, empty.empty() ? INT64_MAX : StartOf(empty[0]));
    const auto is_earlier = [&](const GpuEvent& event) {
      if (follows_linked(event)) return false;
      if (event.start < calls_.first_start) return true;
      if (HasSoundId(event)) return event.correlation < calls_.lowest_id;
      return event.start <= backlog || event.start < first_launch;
    };
    // With nothing linked, leaving out the earlier work could leave nothing.
    marks = marks && !first_linked.empty();
    std::erase_if(loose, [&](GpuEvent* event) {
      const bool earlier = is_earlier(*event);
      event->unlinked = marks && earlier;
      return earlier;
    });
    return loose;
  }

  // Gives the n-th kernel the n-th call, and takes those calls from `empty`. That is certain if the
  // calls match in number, and the kernels share a stream or each starts before the next call.
  bool PairInOrder(std::span<GpuEvent* const> kernels, std::vector<int32_t>& empty) {
    const size_t count = kernels.size();
    if (count == 0 || empty.size() < count) return false;
    if (empty.size() > count && StartOf(empty[count]) < kernels.back()->start) return false;
    bool one_stream = true;
    bool in_turn = true;
    for (size_t i = 0; i < count; ++i) {
      const HostSpan& call = spans_[empty[i]];
      if (roles_.Of(call) != CallRole::kLaunchesKernel || call.start > kernels[i]->start ||
          (call.kernel != 0 && call.kernel != kernels[i]->name)) {
        return false;
      }
      one_stream = one_stream && kernels[i]->StreamOf() == kernels[0]->StreamOf();
      in_turn = in_turn && (i == 0 || kernels[i - 1]->start <= call.start);
    }
    if (!one_stream && !in_turn) return false;
    for (size_t i = 0; i < count; ++i) kernels[i]->cause = empty[i];
    empty.erase(empty.begin(), empty.begin() + static_cast<ptrdiff_t>(count));
    return true;
  }

  const int32_t first_span_;
  const std::span<GpuEvent> events_;
  Activity& activity_;
  const std::vector<HostSpan>& spans_;
  CallRoles roles_;
  Calls calls_;
};

}  // namespace

void LinkLaunches(std::span<const OpenShard* const> sources, size_t first_span,
                  std::span<GpuEvent> events, Activity& activity) {
  Linker(first_span, events, activity).Link(sources);
}

}  // namespace purlin
