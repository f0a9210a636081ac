#include "analysis/operators/lost_kernels.h"

#include <algorithm>
#include <map>

namespace purlin {
namespace {

// A kernel that the end cut off may have been longer than any that was recorded. These two
// keep the end of a recording from being reported as a loss, and their values are judgement.
constexpr int64_t kCutKernelFactor = 2;
// No kernel in flight explains a silence of ten times the longest one.
constexpr int64_t kSilenceFactor = 10;

struct StreamHistory {
  int64_t busy = 0;
  int64_t longest = 0;
  int64_t last_end = INT64_MIN;
  int64_t last_launch = INT64_MIN;  // on the host
};

bool HasTimedCause(std::span<const HostSpan> spans, const GpuEvent& event) {
  return event.cause != kNoSpan && spans[event.cause].start != kNullInt;
}

// The host time from which on a launch may have been cut off by the recording's end. `last_call` is
// the start of the last launch without a kernel.
int64_t StartOfDoubt(std::span<const HostSpan> spans, std::span<const GpuEvent> events,
                     int64_t last_call) {
  std::map<StreamId, StreamHistory> streams;
  int64_t begin = INT64_MAX;
  int64_t end = INT64_MIN;
  for (const GpuEvent& event : events) {
    if (!HasTimedCause(spans, event)) continue;
    StreamHistory& stream = streams[event.StreamOf()];
    stream.busy += event.end - event.start;
    stream.longest = std::max(stream.longest, event.end - event.start);
    stream.last_end = std::max(stream.last_end, event.end);
    stream.last_launch = std::max(stream.last_launch, spans[event.cause].start);
    begin = std::min(begin, event.start);
    end = std::max(end, event.end);
  }
  if (streams.empty()) return INT64_MIN;
  const auto busiest =
      std::ranges::max_element(streams, {}, [](const auto& entry) { return entry.second.busy; });
  // One long event, such as a checkpoint's copy, must not cast doubt on the whole recording.
  const int64_t quarter = (end - begin) / 4;
  const auto margin = [&](int64_t longest) {
    return std::min(kCutKernelFactor * longest, quarter);
  };

  int64_t doubt = INT64_MAX;
  int64_t longest_beside = 0;
  for (const auto& [id, stream] : streams) {
    if (id == busiest->first) continue;
    longest_beside = std::max(longest_beside, stream.longest);
    if (end - stream.last_end <= margin(stream.longest))
      doubt = std::min(doubt, stream.last_launch);
  }
  const StreamHistory& main = busiest->second;
  const int64_t silence = last_call - main.last_end;
  if (silence > quarter && silence / kSilenceFactor > std::max(main.longest, longest_beside)) {
    return INT64_MAX;
  }
  int64_t last_passed = INT64_MIN;
  for (const GpuEvent& event : events) {
    if (HasTimedCause(spans, event) && event.StreamOf() == busiest->first &&
        event.start <= end - margin(longest_beside)) {
      last_passed = std::max(last_passed, spans[event.cause].start);
    }
  }
  return std::min(doubt, last_passed);
}

}  // namespace

std::vector<EmptyLaunch> JudgeEmptyLaunches(std::span<const HostSpan> spans,
                                            std::span<const GpuEvent> events,
                                            std::span<const int32_t> calls,
                                            int64_t last_device_wait) {
  const int64_t doubt =
      std::max(last_device_wait, StartOfDoubt(spans, events, spans[calls.back()].start));
  std::vector<EmptyLaunch> judged;
  judged.reserve(calls.size());
  for (const int32_t call : calls) judged.push_back({call, spans[call].start < doubt});
  return judged;
}

}  // namespace purlin
