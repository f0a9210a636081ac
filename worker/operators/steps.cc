#include "worker/operators/steps.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "worker/merge/timeline.h"

namespace purlin {
namespace {

constexpr double kWarmUpFactor = 1.1;

struct Marked {
  std::string name;
  Interval host;
  Interval gpu = {INT64_MAX, INT64_MIN};
  pb::StepTotals totals;

  bool has_work() const { return gpu.start <= gpu.end; }
};

bool MarksStep(const std::string& name, std::span<const std::string> patterns) {
  if (patterns.empty()) return name.starts_with("ProfilerStep#");
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

std::vector<Marked> FindMarks(const Activity& activity, std::span<const std::string> patterns) {
  std::vector<const HostSpan*> ranges;
  for (const HostSpan& span : activity.spans) {
    const bool is_range = span.kind == SpanKind::kRange || span.kind == SpanKind::kFreeRange;
    if (is_range && span.start != kNullInt && MarksStep(activity.NameOf(span), patterns)) {
      ranges.push_back(&span);
    }
  }
  std::ranges::stable_sort(ranges, {},
                           [](const HostSpan* span) { return std::pair(span->start, -span->end); });
  std::vector<Marked> marks;
  for (const HostSpan* range : ranges) {
    if (!marks.empty() && range->end <= marks.back().host.end) continue;
    marks.push_back({.name = activity.NameOf(*range), .host = {range->start, range->end}});
  }
  std::map<std::string, std::pair<int64_t, int64_t>> uses;  // in all, and so far
  for (const Marked& mark : marks) ++uses[mark.name].first;
  for (Marked& mark : marks) {
    auto& [all, so_far] = uses[mark.name];
    if (all > 1) StrAppend(&mark.name, " #", ++so_far);
  }
  return marks;
}

void AssignEvents(const Activity& activity, std::vector<Marked>& marks, RankSteps& steps) {
  steps.of_event.assign(activity.events.size(), kNoStep);
  for (size_t i = 0; i < activity.events.size(); ++i) {
    const GpuEvent& event = activity.events[i];
    if (event.unlinked) continue;
    const bool has_call = event.cause != kNoSpan && activity.spans[event.cause].start != kNullInt;
    const int64_t launched = has_call ? activity.spans[event.cause].start : event.start;
    auto mark =
        std::ranges::upper_bound(marks, launched, {}, [](const Marked& m) { return m.host.start; });
    if (mark == marks.begin()) continue;
    --mark;
    if (launched >= mark->host.end) continue;
    steps.of_event[i] = static_cast<int32_t>(mark - marks.begin());
    steps.placed_by_gpu_time = steps.placed_by_gpu_time || !has_call;
    mark->gpu = {std::min(mark->gpu.start, event.start), std::max(mark->gpu.end, event.end)};
    if (event.kind != GpuEvent::Kind::kKernel) continue;
    mark->totals.set_launches(mark->totals.launches() + 1);
    mark->totals.set_kernel_ns(mark->totals.kernel_ns() + event.end - event.start);
  }
}

void DropIdleMarks(std::vector<Marked>& marks, std::vector<int32_t>& of_event) {
  std::vector<int32_t> numbers;
  numbers.reserve(marks.size());
  int32_t next = 0;
  for (const Marked& mark : marks) numbers.push_back(mark.has_work() ? next++ : kNoStep);
  for (int32_t& step : of_event) {
    if (step != kNoStep) step = numbers[step];
  }
  std::erase_if(marks, [](const Marked& mark) { return !mark.has_work(); });
}

int64_t Median(std::vector<int64_t> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

// The stretch of GPU time that stands for each step. They do not overlap.
std::vector<Interval> WindowsOf(const std::vector<Marked>& marks) {
  const auto runs_on = [&](size_t i) {
    const Interval& host = marks[i].host;
    return i + 1 < marks.size() &&
           marks[i + 1].host.start - host.end <= (host.end - host.start) / 10;
  };
  std::vector<int64_t> gaps;
  for (size_t i = 0; i < marks.size(); ++i) {
    if (runs_on(i)) gaps.push_back(std::max<int64_t>(0, marks[i + 1].gpu.start - marks[i].gpu.end));
  }
  const int64_t usual_gap = Median(std::move(gaps));
  std::vector<Interval> windows;
  for (size_t i = 0; i < marks.size(); ++i) {
    const int64_t start =
        std::max(marks[i].gpu.start, windows.empty() ? INT64_MIN : windows.back().end);
    const int64_t next = i + 1 < marks.size() ? marks[i + 1].gpu.start : INT64_MAX;
    const int64_t end = runs_on(i) ? next : std::min(next, marks[i].gpu.end + usual_gap);
    windows.push_back({start, std::max(start, end)});
  }
  return windows;
}

void MeasureWindows(const Activity& activity, std::vector<Marked>& marks) {
  const std::vector<Interval> windows = WindowsOf(marks);
  std::vector<GpuInterval> running;
  auto event = activity.events.begin();
  for (size_t i = 0; i < marks.size(); ++i) {
    const auto [start, end] = windows[i];
    for (; event != activity.events.end() && event->start < end; ++event) {
      running.push_back({{event->start, event->end}, event->work});
    }
    std::erase_if(running,
                  [&](const GpuInterval& work) { return work.time.end <= windows[i].start; });
    std::vector<GpuInterval> within = running;
    for (auto& [time, work] : within) time = {std::max(time.start, start), std::min(time.end, end)};
    pb::StepTotals& totals = marks[i].totals;
    *totals.mutable_timeline() = MeasureTimeline(within);
    totals.mutable_timeline()->set_elapsed_ns(end - start);
    totals.set_count(1);
    totals.set_host_ns(marks[i].host.end - marks[i].host.start);
  }
}

void MarkWarmUp(std::vector<Step>& steps) {
  const size_t half = steps.size() / 2;
  std::vector<int64_t> later;
  for (const Step& step : std::span(steps).subspan(half))
    later.push_back(step.totals.timeline().elapsed_ns());
  const double limit = kWarmUpFactor * static_cast<double>(Median(std::move(later)));
  for (Step& step : std::span(steps).first(half)) {
    if (static_cast<double>(step.totals.timeline().elapsed_ns()) <= limit) break;
    step.warm_up = true;
  }
}

}  // namespace

RankSteps RankSteps::Of(const Activity& activity, std::span<const std::string> patterns) {
  RankSteps steps;
  std::vector<Marked> marks = FindMarks(activity, patterns);
  if (marks.empty()) return steps;
  AssignEvents(activity, marks, steps);
  DropIdleMarks(marks, steps.of_event);
  if (marks.empty()) return {};
  MeasureWindows(activity, marks);
  for (Marked& mark : marks) steps.steps.push_back({std::move(mark.name), std::move(mark.totals)});
  MarkWarmUp(steps.steps);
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
