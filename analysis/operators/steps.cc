#include "analysis/operators/steps.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "analysis/merge/timeline.h"
#include "analysis/operators/optimizer_steps.h"
#include "analysis/operators/step_marks.h"
#include "base/cancellation.h"
#include "base/statistics.h"

namespace purlin {
namespace {

// Keeps ordinary jitter, of a few percent, from being taken for warm-up. A tenth is judgement.
constexpr double kWarmUpFactor = 1.1;

bool MarksStep(const std::string& name, std::span<const std::string> patterns) {
  if (patterns.empty()) return name.starts_with("ProfilerStep#");
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

std::vector<StepMark> FindMarks(const Activity& activity, std::span<const std::string> patterns) {
  std::vector<const HostSpan*> ranges;
  for (const HostSpan& span : activity.spans) {
    const bool is_range = span.kind == SpanKind::kRange || span.kind == SpanKind::kFreeRange;
    if (is_range && span.start != kNullInt && MarksStep(activity.NameOf(span), patterns)) {
      ranges.push_back(&span);
    }
  }
  std::ranges::stable_sort(ranges, {},
                           [](const HostSpan* span) { return std::pair(span->start, -span->end); });
  std::vector<StepMark> marks;
  for (const HostSpan* range : ranges) {
    if (!marks.empty() && range->end <= marks.back().host.end) continue;
    marks.push_back({.name = activity.NameOf(*range), .host = {range->start, range->end}});
  }
  if (marks.empty() && patterns.empty()) {
    for (const Interval step : OptimizerSteps::Of(activity).steps)
      marks.push_back({.name = StrCat("Step ", marks.size() + 1), .host = step});
  }
  std::map<std::string, std::pair<int64_t, int64_t>> uses;  // in all, and so far
  for (const StepMark& mark : marks) ++uses[mark.name].first;
  for (StepMark& mark : marks) {
    auto& [all, so_far] = uses[mark.name];
    if (all > 1) StrAppend(&mark.name, " #", ++so_far);
  }
  return marks;
}

void Extend(Interval& interval, const GpuEvent& event) {
  interval = {std::min(interval.start, event.start), std::max(interval.end, event.end)};
}

StreamId BusiestStream(const Activity& activity) {
  std::map<StreamId, int64_t> busy;
  for (const GpuEvent& event : activity.events) {
    if (event.work != KernelWork::kCommunication) busy[event.StreamOf()] += event.end - event.start;
  }
  if (busy.empty()) return {kNullInt, kNullInt};
  return std::ranges::max_element(busy, {}, [](const auto& entry) { return entry.second; })->first;
}

// An event without a call goes to the step during which it ran. If the GPU was behind the host
// then, it goes with the work before it on its stream, or else on the busiest.
void AssignEvents(const Activity& activity, StreamId busiest, std::vector<StepMark>& marks,
                  RankSteps& steps) {
  steps.of_event.assign(activity.events.size(), kNoStep);
  std::map<StreamId, int32_t> lagging;  // the step of a stream's latest work, if that ran late
  for (size_t i = 0; i < activity.events.size(); ++i) {
    UnwindIfCancelled();
    const GpuEvent& event = activity.events[i];
    if (event.unlinked) continue;
    const bool has_call = event.cause != kNoSpan && activity.spans[event.cause].start != kNullInt;
    int32_t step = MarkAt(marks, LaunchTimeOf(activity, event));
    if (has_call) {
      lagging[event.StreamOf()] =
          step != kNoStep && event.end > marks[step].host.end ? step : kNoStep;
    } else if (event.cause == kNoSpan) {
      auto before = lagging.find(event.StreamOf());
      if (before == lagging.end()) before = lagging.find(busiest);
      if (before != lagging.end() && before->second != kNoStep) step = before->second;
    }
    if (step == kNoStep) continue;
    steps.of_event[i] = step;
    steps.placed_by_gpu_time = steps.placed_by_gpu_time || !has_call;
    StepMark& mark = marks[step];
    mark.shard = event.shard;
    Extend(mark.gpu, event);
    if (event.StreamOf() == busiest) Extend(mark.main, event);
    if (!event.IsProgramKernel()) continue;
    mark.totals.set_launches(mark.totals.launches() + 1);
    mark.totals.set_kernel_ns(mark.totals.kernel_ns() + event.end - event.start);
  }
}

void KeepMarks(bool (StepMark::*keeps)() const, std::vector<StepMark>& marks,
               std::vector<int32_t>& of_event) {
  std::vector<int32_t> numbers;
  numbers.reserve(marks.size());
  int32_t next = 0;
  for (const StepMark& mark : marks) numbers.push_back((mark.*keeps)() ? next++ : kNoStep);
  for (int32_t& step : of_event) {
    if (step != kNoStep) step = numbers[step];
  }
  std::erase_if(marks, [&](const StepMark& mark) { return !(mark.*keeps)(); });
}

// A pause of under a tenth of a step is the loop's own overhead, by judgement.
int64_t SlackOf(const StepMark& mark) { return (mark.host.end - mark.host.start) / 10; }

// Whether step `i` is whole, and the next follows it at once and has its first kernels.
bool RunsOn(std::span<const StepMark> marks, size_t i) {
  if (i + 1 == marks.size() || !marks[i].is_whole()) return false;
  const StepMark& next = marks[i + 1];
  return next.host.start - marks[i].host.end <= SlackOf(marks[i]) && !next.lacks_start &&
         !next.lost_kernels && (!next.lacks_end || next.has_main_work());
}

// Whether side streams run ahead of the busiest, as when an input is fetched at once while the
// main stream is still at the step before. A step's first kernel then does not tell its start.
bool SideStreamsRunAhead(const Activity& activity, std::span<const int32_t> of_event,
                         std::span<const StepMark> marks) {
  // When each step's first kernel on the busiest stream had no more of its own step to wait for.
  std::vector<int64_t> ready(marks.size(), INT64_MIN);
  for (size_t i = 0; i < of_event.size(); ++i) {
    if (of_event[i] == kNoStep) continue;
    const GpuEvent& event = activity.events[i];
    const int64_t main_start = marks[of_event[i]].main.start;
    if (event.start > main_start) continue;
    int64_t& time = ready[of_event[i]];
    time = std::max(time, event.start < main_start ? event.end : LaunchTimeOf(activity, event));
  }
  size_t ahead = 0;
  for (size_t i = 0; i < marks.size(); ++i) {
    const StepMark& mark = marks[i];
    if (!mark.has_main_work() || mark.gpu.start == mark.main.start) continue;
    ahead += static_cast<size_t>(mark.main.start - ready[i] > SlackOf(mark) ||
                                 (i > 0 && mark.gpu.start < marks[i - 1].main.end));
  }
  return 2 * ahead >= marks.size();
}

// The stretch of GPU time that stands for each whole step. They do not overlap.
std::vector<Interval> WindowsOf(std::span<const StepMark> marks, bool starts_on_busiest) {
  const auto start_of = [&](size_t i) {
    return starts_on_busiest && marks[i].has_main_work() ? marks[i].main.start : marks[i].gpu.start;
  };
  // A gap is negative where a step's last work, such as a collective, runs beside the next step.
  std::vector<int64_t> gaps;
  for (size_t i = 0; i < marks.size(); ++i) {
    if (RunsOn(marks, i)) gaps.push_back(start_of(i + 1) - marks[i].gpu.end);
  }
  const int64_t usual_gap = Median(std::move(gaps));
  std::vector<Interval> windows;
  for (size_t i = 0; i < marks.size(); ++i) {
    const StepMark& mark = marks[i];
    if (!mark.is_whole()) continue;
    const int64_t start = std::max(start_of(i), windows.empty() ? INT64_MIN : windows.back().end);
    int64_t end =
        std::max(mark.gpu.end + usual_gap, mark.has_main_work() ? mark.main.end : mark.gpu.end);
    if (RunsOn(marks, i)) {
      end = start_of(i + 1);
    } else if (i + 1 < marks.size() && marks[i + 1].is_whole()) {
      end = std::min(end, start_of(i + 1));
    }
    windows.push_back({start, std::max(start, end)});
  }
  return windows;
}

void MeasureWindows(const Activity& activity, std::span<const Interval> windows,
                    std::vector<StepMark>& marks) {
  std::vector<std::pair<Interval, KernelWork>> running;
  size_t next = 0;
  for (size_t i = 0; i < marks.size(); ++i) {
    const auto [start, end] = windows[i];
    for (; next < activity.events.size() && activity.events[next].start < end; ++next) {
      const GpuEvent event = activity.events[next];
      running.push_back({{event.start, event.end}, event.work});
    }
    std::erase_if(running, [&](const auto& work) { return work.first.end <= windows[i].start; });
    TimelineMeter within;
    for (const auto& [time, work] : running)
      within.Add({std::max(time.start, start), std::min(time.end, end)}, work);
    pb::StepTotals& totals = marks[i].totals;
    *totals.mutable_timeline() = within.Finish();
    totals.mutable_timeline()->set_elapsed_ns(end - start);
    totals.set_count(1);
    totals.set_host_ns(marks[i].host.end - marks[i].host.start);
  }
}

void MarkWarmUp(std::span<Step> steps) {
  const size_t half = steps.size() / 2;
  std::vector<int64_t> later;
  for (const Step& step : steps.subspan(half)) later.push_back(step.totals.timeline().elapsed_ns());
  const double limit = kWarmUpFactor * static_cast<double>(Median(std::move(later)));
  for (Step& step : steps.first(half)) {
    if (static_cast<double>(step.totals.timeline().elapsed_ns()) <= limit) break;
    step.warm_up = true;
  }
}

}  // namespace

RankSteps RankSteps::Of(const Activity& activity, std::span<const std::string> patterns) {
  RankSteps steps;
  std::vector<StepMark> marks = FindMarks(activity, patterns);
  if (marks.empty()) return steps;
  AssignEvents(activity, BusiestStream(activity), marks, steps);
  KeepMarks(&StepMark::has_work, marks, steps.of_event);
  FindPartialSteps(activity, steps.of_event, marks);
  const std::vector<Interval> windows =
      WindowsOf(marks, SideStreamsRunAhead(activity, steps.of_event, marks));
  steps.partial_steps = std::ssize(marks) - std::ssize(windows);
  KeepMarks(&StepMark::is_whole, marks, steps.of_event);
  if (marks.empty()) return {.partial_steps = steps.partial_steps};
  MeasureWindows(activity, windows, marks);
  // Starting the profiler slows the first steps of each recording.
  size_t first = 0;
  for (size_t i = 0; i < marks.size(); ++i) {
    steps.steps.push_back(
        {std::move(marks[i].name), std::move(marks[i].totals), false, marks[i].host});
    if (i + 1 < marks.size() && marks[i + 1].shard == marks[i].shard) continue;
    MarkWarmUp(std::span(steps.steps).subspan(std::exchange(first, i + 1)));
  }
  return steps;
}

std::vector<Interval> HostSteps(const Activity& activity, std::span<const std::string> patterns) {
  const std::vector<StepMark> marks = FindMarks(activity, patterns);
  std::vector<Interval> steps(marks.size());
  std::ranges::transform(marks, steps.begin(), &StepMark::host);
  return steps;
}

void AddStepTotals(const pb::StepTotals& part, pb::StepTotals& total) {
  total.set_count(total.count() + part.count());
  total.set_host_ns(total.host_ns() + part.host_ns());
  total.set_launches(total.launches() + part.launches());
  total.set_kernel_ns(total.kernel_ns() + part.kernel_ns());
  AddTimeline(part.timeline(), *total.mutable_timeline());
}

}  // namespace purlin
