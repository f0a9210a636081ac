#include "analysis/replay/stream_order.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <tuple>
#include <utility>

namespace purlin {
namespace {

// Older traces round times to a microsecond, so two that follow each other may seem to overlap.
constexpr int64_t kRoundingNs = 1'000;
// How far a GPU's timestamps may be ahead of the host's. A long call is taken to have waited for
// work that seems to end up to a tenth of its length later, within the larger limit. By judgement.
constexpr int64_t kClockSlackNs = 5'000;
constexpr int64_t kMaxClockSlackNs = 1'000'000;
// An event that began this soon after another stream's ended, and no sooner although it could, was
// waiting for it. Real waits across streams take 2 to 20 us.
constexpr int64_t kHandOverNs = 30'000;
// Bound the searches backwards, so that time stays in proportion to the events.
constexpr ptrdiff_t kMaxOverlapping = 8;
constexpr size_t kMaxPendingWaits = 1024;
// A program may make a new stream for each task. Only this many are taken to be in use at once.
constexpr size_t kMaxActiveStreams = 32;

}  // namespace

StreamOrder::StreamOrder(const Activity& activity)
    : activity_(activity), position_(activity.events.size()) {
  stream_of_.reserve(activity.events.size());
  std::vector<size_t> counts;
  for (const GpuEvent& event : activity.events) {
    const auto [entry, is_new] = numbers_.try_emplace(event.StreamOf(), streams_.size());
    if (is_new) streams_.emplace_back();
    stream_of_.push_back(entry->second);
    counts.resize(streams_.size());
    ++counts[entry->second];
    if (event.work == KernelWork::kCompute) {
      streams_[entry->second].compute_ns += static_cast<double>(event.end - event.start);
    }
  }
  for (size_t i = 0; i < counts.size(); ++i) streams_[i].events.reserve(counts[i]);
}

const RecordedWait* StreamOrder::FindRecorded(int32_t call) const {
  const auto found = std::ranges::lower_bound(activity_.waits, call, {}, &RecordedWait::call);
  return found != activity_.waits.end() && found->call == call ? &*found : nullptr;
}

int32_t StreamOrder::EventOfRecord(const RecordedWait& wait) const {
  const auto stream = numbers_.find({wait.gpu, wait.awaited_stream});
  const auto record = records_.find(wait.record_call);
  if (stream == numbers_.end() || record == records_.end()) return kNoEvent;
  const ptrdiff_t count = CountDone(streams_[stream->second], record->second, INT64_MAX);
  return count == 0 ? kNoEvent : streams_[stream->second].events[count - 1];
}

void StreamOrder::NoteCall(int32_t call, CallEffect effect) {
  if (effect == CallEffect::kRecordEvent && !activity_.waits.empty()) records_[call] = launches_;
  if (effect == CallEffect::kStreamWait) {
    const RecordedWait* named = FindRecorded(call);
    if (named == nullptr || named->record_call == kNoSpan) {
      waits_.push_back({launches_, own_record_});
      taken_.push_back(false);
    } else if (const auto stream = numbers_.find({named->gpu, named->stream});
               stream != numbers_.end() && EventOfRecord(*named) != kNoEvent) {
      streams_[stream->second].named_waits.push_back(EventOfRecord(*named));
    }
  }
  own_record_ = effect == CallEffect::kRecordEvent && previous_ != CallEffect::kLaunch;
  previous_ = effect;
}

void StreamOrder::NoteLaunch(int32_t event) {
  Stream& stream = streams_[stream_of_[event]];
  stream.events.push_back(event);
  stream.waits_seen = waits_.size();
  position_[event] = launches_++;
  latest_ = event;
  if (!active_.empty() && active_.back() == stream_of_[event]) return;
  std::erase(active_, stream_of_[event]);
  if (active_.size() == kMaxActiveStreams) active_.erase(active_.begin());
  active_.push_back(stream_of_[event]);
}

ptrdiff_t StreamOrder::CountDone(const Stream& stream, size_t launches, int64_t time) const {
  return std::ranges::partition_point(stream.events,
                                      [&](int32_t event) {
                                        return position_[event] < launches &&
                                               activity_.events[event].end - kRoundingNs <= time;
                                      }) -
         stream.events.begin();
}

int32_t StreamOrder::Predecessor(int32_t event) const {
  const std::vector<int32_t>& before = streams_[stream_of_[event]].events;
  // The branches of a graph may run side by side under one stream's number.
  for (ptrdiff_t back = 1; back <= std::min(kMaxOverlapping, std::ssize(before)); ++back) {
    const int32_t other = before.end()[-back];
    const GpuEvent& earlier = activity_.events[other];
    const int64_t overlap = earlier.end - activity_.events[event].start;
    if (overlap <= std::max(kClockSlackNs, (earlier.end - earlier.start) / 10)) return other;
  }
  return kNoEvent;
}

std::vector<size_t> StreamOrder::PendingWaits(const Stream& stream) const {
  std::vector<size_t> pending;
  const size_t oldest = waits_.size() - std::min(waits_.size(), kMaxPendingWaits);
  for (size_t i = std::max(stream.waits_seen, oldest); i < waits_.size(); ++i) {
    if (!taken_[i]) pending.push_back(i);
  }
  return pending;
}

std::vector<int32_t> StreamOrder::TakeAwaited(int32_t event, int64_t ready) {
  Stream& own = streams_[stream_of_[event]];
  const int64_t start = activity_.events[event].start;
  std::vector<int32_t> awaited = std::exchange(own.named_waits, {});
  const std::vector<size_t> pending = PendingWaits(own);
  if (pending.empty() && start - kRoundingNs <= ready) return awaited;
  const Wait wait = pending.empty() ? Wait{launches_} : waits_[pending.back()];
  if (!pending.empty()) taken_[pending.back()] = true;

  // Those that held it back come first, then the stream that computes most, then the latest.
  std::vector<std::tuple<bool, double, int64_t, size_t, ptrdiff_t>> candidates;
  for (const size_t i : active_) {
    if (&streams_[i] == &own) continue;
    if (pending.empty() && activity_.events[streams_[i].events.back()].end <= ready) continue;
    const ptrdiff_t done = CountDone(streams_[i], wait.launches_before, start);
    if (done == 0 || done <= own.awaited[i]) continue;
    const int64_t end = activity_.events[streams_[i].events[done - 1]].end;
    const bool decides = end > ready && (!pending.empty() || start - end <= kHandOverNs);
    const bool computes_more = !decides && streams_[i].compute_ns > own.compute_ns;
    candidates.emplace_back(decides, computes_more ? streams_[i].compute_ns : 0, end, i, done);
  }
  std::ranges::sort(candidates, std::greater());
  ptrdiff_t left = std::ssize(pending);
  if (left == 0 && !candidates.empty() && std::get<0>(candidates[0])) left = 1;
  for (auto [decides, compute_ns, end, other, done] : candidates) {
    if (left <= 0) break;
    const std::vector<int32_t>& events = streams_[other].events;
    ptrdiff_t& behind = own.awaited[other];
    const bool one_by_one = activity_.events[events[done - 1]].work == KernelWork::kCommunication &&
                            !wait.after_own_record;
    if (one_by_one && !decides) done = std::min(done, behind + left);
    left -= one_by_one ? done - behind : 1;
    behind = done;
    awaited.push_back(events[done - 1]);
  }
  return awaited;
}

int32_t StreamOrder::LastEndedBy(int64_t time) const {
  int32_t last = kNoEvent;
  for (const size_t i : active_) {
    const Stream& stream = streams_[i];
    const ptrdiff_t done = CountDone(stream, launches_, time);
    if (done == 0) continue;
    const int32_t event = stream.events[done - 1];
    if (last == kNoEvent || activity_.events[event].end > activity_.events[last].end) last = event;
  }
  return last;
}

std::vector<int32_t> StreamOrder::Tails() const {
  std::vector<int32_t> tails;
  tails.reserve(active_.size());
  for (const size_t i : active_) tails.push_back(streams_[i].events.back());
  return tails;
}

std::vector<int32_t> StreamOrder::AwaitedByCall(int32_t call, CallEffect effect) const {
  using enum CallEffect;
  const HostSpan& span = activity_.spans[call];
  const auto end_of = [&](int32_t event) { return activity_.events[event].end; };
  const int64_t slack =
      effect == kCopy || effect == kFree
          ? kClockSlackNs
          : std::clamp((span.end - span.start) / 10, kClockSlackNs, kMaxClockSlackNs);
  const auto if_done = [&](int32_t event) {
    return event != kNoEvent && end_of(event) - slack <= span.end ? std::vector{event}
                                                                  : std::vector<int32_t>();
  };
  if (effect == kCopy || effect == kBlockingCopy) {
    if (latest_ == kNoEvent || activity_.events[latest_].cause != call) return {};
    // A short copy to an idle GPU may be over before an asynchronous call returns.
    const bool waited = effect == kBlockingCopy || span.end - span.start > 2 * kHandOverNs ||
                        activity_.NameOf(activity_.events[latest_]).ends_with("Pageable)");
    return waited ? if_done(latest_) : std::vector<int32_t>();
  }
  if (effect == kPoll) return if_done(LastEndedBy(span.end));
  if (!Synchronises(effect) && effect != kFree) return {};
  std::vector<int32_t> done = Tails();
  std::erase_if(done, [&](int32_t event) { return if_done(event).empty(); });
  if (effect == kDeviceSync || effect == kFree) return done;
  const RecordedWait* named = FindRecorded(call);
  if (effect == kEventSync) {
    if (named != nullptr && named->record_call != kNoSpan) return if_done(EventOfRecord(*named));
    const int32_t last = LastEndedBy(span.end);
    return if_done(last != kNoEvent && end_of(last) > span.start ? last : kNoEvent);
  }
  if (named != nullptr && named->stream != kNullInt) {
    std::erase_if(done, [&](int32_t event) {
      return activity_.events[event].StreamOf() != StreamId(named->gpu, named->stream) &&
             end_of(event) <= std::max(span.start, span.end - kHandOverNs);
    });
    return done;
  }
  if (done.empty()) return done;
  // The stream that it did wait for, or else the one that got work last.
  const int32_t last =
      std::ranges::min(done, {}, [&](int32_t event) { return std::abs(end_of(event) - span.end); });
  if (end_of(last) > span.start) return {last};
  return {std::ranges::max(done, {}, [&](int32_t event) { return position_[event]; })};
}

}  // namespace purlin
