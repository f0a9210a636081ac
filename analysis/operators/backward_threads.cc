#include "analysis/operators/backward_threads.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/strings.h"

namespace purlin {
namespace {

// A thread that runs both passes launches about half as many kernels forward as backward. It
// must not be taken for autograd's own, so this asks for twice that ratio, by judgement.
constexpr int64_t kMinBackwardPerOtherKernel = 4;

struct HostThread {
  int32_t first = 0;  // its spans, in Activity::spans
  int32_t last = 0;
  std::vector<int32_t> ranges;  // by start
  bool marks_steps = false;
  bool marks_backward = false;
  bool runs_nodes = false;
  int64_t backward_kernels = 0;
  std::vector<int64_t> other_launches;  // when it launched kernels outside autograd's nodes, sorted
  std::map<int64_t, int64_t> kernels_by_gpu;

  bool IsAutograds() const {
    return runs_nodes && !marks_steps &&
           backward_kernels > kMinBackwardPerOtherKernel * std::ssize(other_launches);
  }
};

bool NamesAutograd(std::string_view name) {
  return name.starts_with("autograd::engine::") || name.starts_with("torch::autograd::");
}

// Before PyTorch 1.10, a node was recorded only as an operator such as "MmBackward0".
bool EndsInBackward(std::string_view name) {
  return name.substr(0, name.find_last_not_of("0123456789") + 1).ends_with("Backward");
}

std::map<int64_t, HostThread> SurveyThreads(size_t first_span, std::span<const GpuEvent> events,
                                            const Activity& activity) {
  const std::vector<HostSpan>& spans = activity.spans;
  std::vector<bool> names_node(activity.texts.size());  // for an operator
  for (size_t text = 0; text < names_node.size(); ++text) {
    names_node[text] = NamesAutograd(activity.texts[text]) || EndsInBackward(activity.texts[text]);
  }
  std::map<int64_t, HostThread> threads;
  if (std::ranges::count(names_node, true) == 0) return threads;

  std::vector<bool> in_node(spans.size());
  for (auto i = static_cast<int32_t>(first_span);
       i < std::ssize(spans) && spans[i].start != kNullInt; ++i) {
    const HostSpan& span = spans[i];
    HostThread& thread = threads.try_emplace(span.thread, HostThread{.first = i}).first->second;
    thread.last = i;
    const bool is_node = names_node[span.name] &&
                         (span.kind == SpanKind::kOperator || NamesAutograd(activity.NameOf(span)));
    in_node[i] = is_node || (span.parent != kNoSpan && in_node[span.parent]) ||
                 (span.range != kNoSpan && in_node[span.range]);
    thread.runs_nodes = thread.runs_nodes || in_node[i];
    if (span.kind != SpanKind::kRange) continue;
    thread.ranges.push_back(i);
    const std::string& name = activity.NameOf(span);
    thread.marks_steps = thread.marks_steps || name.starts_with("ProfilerStep#");
    thread.marks_backward = thread.marks_backward || ContainsIgnoringCase(name, "backward");
  }
  for (const GpuEvent& event : events) {
    if (event.cause == kNoSpan || spans[event.cause].start == kNullInt) continue;
    if (!event.IsProgramKernel()) continue;
    HostThread& thread = threads[spans[event.cause].thread];
    ++thread.kernels_by_gpu[event.gpu];
    if (in_node[event.cause]) {
      ++thread.backward_kernels;
    } else {
      thread.other_launches.push_back(spans[event.cause].start);
    }
  }
  for (auto& [id, thread] : threads) std::ranges::sort(thread.other_launches);
  return threads;
}

// Null if no thread stands out.
const HostThread* FindWaitingThread(const std::map<int64_t, HostThread>& threads,
                                    const HostThread& autograd) {
  const HostThread* best = nullptr;
  std::tuple<bool, bool, bool, int64_t> best_score;
  for (const auto& [id, thread] : threads) {
    if (thread.IsAutograds()) continue;
    int64_t kernels = 0;
    for (const auto& [gpu, count] : thread.kernels_by_gpu) {
      if (autograd.kernels_by_gpu.contains(gpu)) kernels += count;
    }
    const std::tuple score((thread.marks_steps || thread.marks_backward) && kernels > 0,
                           thread.marks_steps, thread.marks_backward, kernels);
    if (score < best_score) continue;
    best = score == best_score ? nullptr : &thread;
    best_score = score;
  }
  return best;
}

// The innermost range in which `waiting` waits while `span` runs.
int32_t RangeOfWait(const std::vector<HostSpan>& spans, const HostThread& waiting,
                    const HostSpan& span) {
  const auto launch = std::ranges::upper_bound(waiting.other_launches, span.start);
  if (launch != waiting.other_launches.end() && *launch < span.end) return kNoSpan;
  const auto later = std::ranges::upper_bound(waiting.ranges, span.start, {},
                                              [&](int32_t range) { return spans[range].start; });
  int32_t range = later == waiting.ranges.begin() ? kNoSpan : *std::prev(later);
  // The wait may seem to end a little before the last node does.
  const int64_t middle = span.start + (span.end - span.start) / 2;
  while (range != kNoSpan && spans[range].end <= middle) range = spans[range].range;
  return range;
}

}  // namespace

void LendRangesToBackwardThreads(size_t first_span, std::span<const GpuEvent> events,
                                 Activity& activity) {
  std::vector<HostSpan>& spans = activity.spans;
  if (first_span == spans.size()) return;
  const std::map<int64_t, HostThread> threads = SurveyThreads(first_span, events, activity);
  for (const auto& [id, thread] : threads) {
    const HostThread* waiting = thread.IsAutograds() ? FindWaitingThread(threads, thread) : nullptr;
    if (waiting == nullptr) continue;
    for (int32_t i = thread.first; i <= thread.last; ++i) {
      HostSpan& span = spans[i];
      if (span.range != kNoSpan) continue;
      span.range =
          span.parent != kNoSpan ? spans[span.parent].range : RangeOfWait(spans, *waiting, span);
    }
  }
}

}  // namespace purlin
