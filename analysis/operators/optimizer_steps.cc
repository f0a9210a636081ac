#include "analysis/operators/optimizer_steps.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>

#include "analysis/operators/call_roles.h"

namespace purlin {
namespace {

// A longer cycle is taken for something that is done now and then, and not in each step. A WGAN's
// turn, which is among the longest, has six calls.
constexpr size_t kMaxCallsInTurn = 8;

struct OptimizerCall {
  Interval time;
  TextId name = 0;
  int64_t counted = 1;                            // with the optimisers that it calls
  std::vector<std::pair<TextId, TextId>> work{};  // the name and shapes of each operator
};

// Spans are by thread and start, so all that a call holds follows it directly.
std::vector<OptimizerCall> FindOptimizerCalls(const Activity& activity,
                                              std::span<const HostSpan> spans) {
  std::vector<OptimizerCall> calls;
  const HostSpan* open = nullptr;
  for (const HostSpan& span : spans) {
    if (span.start == kNullInt) continue;
    const bool is_call =
        span.kind == SpanKind::kRange && activity.NameOf(span).starts_with("Optimizer.step#");
    if (open != nullptr && span.thread == open->thread && span.start < open->end) {
      calls.back().counted += is_call ? 1 : 0;
      if (span.kind == SpanKind::kOperator) calls.back().work.emplace_back(span.name, span.dims);
    } else if (is_call) {
      open = &span;
      calls.push_back({{span.start, span.end}, span.name});
    }
  }
  std::ranges::stable_sort(calls, {}, [](const OptimizerCall& call) { return call.time.end; });
  return calls;
}

bool IsSameWork(const OptimizerCall& a, const OptimizerCall& b) {
  return a.name == b.name && a.work == b.work;
}

// An optimiser's first call also makes its state, so calls are compared from the last backwards,
// and a cycle that has held for a whole turn may fail in the recording's first.
template <typename Same>
std::optional<size_t> ShortestTurn(std::span<const OptimizerCall> calls, Same same) {
  for (size_t turn = 1; turn <= kMaxCallsInTurn && turn < calls.size(); ++turn) {
    const size_t first = calls.size() >= 3 * turn ? 2 * turn : turn;
    size_t i = first;
    while (i < calls.size() && same(calls[i], calls[i - turn])) ++i;
    if (i == calls.size()) return turn;
  }
  return std::nullopt;
}

// The positions of the calls with which a turn ends.
std::vector<size_t> EndsOfTurns(std::span<const OptimizerCall> calls) {
  std::optional<size_t> turn = ShortestTurn(calls, IsSameWork);
  // The work varies where only some parameters have gradients.
  if (!turn)
    turn = ShortestTurn(calls, [](const auto& a, const auto& b) { return a.name == b.name; });
  std::map<TextId, int> uses;
  for (const OptimizerCall& call : calls) ++uses[call.name];
  TextId rarest = 0;
  for (const OptimizerCall& call : calls) {
    if (rarest == 0 || uses[call.name] <= uses[rarest]) rarest = call.name;
  }
  std::vector<size_t> ends;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (turn ? (calls.size() - 1 - i) % *turn == 0 : calls[i].name == rarest) ends.push_back(i);
  }
  return ends;
}

}  // namespace

OptimizerSteps OptimizerSteps::Of(const Activity& activity) {
  OptimizerSteps found;
  const std::vector<size_t>& starts = activity.first_spans;
  for (size_t process = 0; process < starts.size(); ++process) {
    const size_t end = process + 1 < starts.size() ? starts[process + 1] : activity.spans.size();
    const std::vector<OptimizerCall> calls = FindOptimizerCalls(
        activity, std::span(activity.spans).subspan(starts[process], end - starts[process]));
    for (const OptimizerCall& call : calls) found.calls += call.counted;
    const std::vector<size_t> ends = EndsOfTurns(calls);
    if (ends.size() > 1) {
      const auto turn = static_cast<ptrdiff_t>(ends[1] - ends[0]);
      found.repeats = found.repeats && std::ssize(calls) >= 2 * turn &&
                      std::equal(calls.begin() + turn, calls.end(), calls.begin(), IsSameWork);
    }
    for (size_t i = 1; i < ends.size(); ++i) {
      found.steps.push_back({calls[ends[i - 1]].time.end, calls[ends[i]].time.end});
      int64_t counted = 0;
      for (size_t call = ends[i - 1] + 1; call <= ends[i]; ++call) counted += calls[call].counted;
      found.calls_per_step = std::max(found.calls_per_step, counted);
    }
  }
  std::ranges::stable_sort(found.steps, {}, &Interval::start);
  return found;
}

int64_t StepsAheadOfGpu(const Activity& activity, std::span<const Interval> steps) {
  // About as many launches as CUDA queues before it makes the host wait.
  constexpr int64_t kFullQueue = 1024;
  if (steps.empty()) return 0;
  if (activity.events.empty()) {
    CallRoles roles(activity.texts);
    const int64_t launches = std::ranges::count_if(activity.spans, [&](const HostSpan& span) {
      return roles.Launches(span) && span.start >= steps.back().start &&
             span.start < steps.back().end;
    });
    return launches == 0 ? 0 : std::max(std::ssize(steps), kFullQueue / launches + 1);
  }
  int64_t first_cut = INT64_MAX;
  for (const auto& [call, lost] : activity.empty_launches) {
    if (!lost) first_cut = std::min(first_cut, activity.spans[call].start);
  }
  return std::ranges::count_if(steps, [&](Interval step) { return step.end > first_cut; });
}

}  // namespace purlin
