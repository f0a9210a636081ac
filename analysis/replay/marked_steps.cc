#include "analysis/replay/marked_steps.h"

#include <algorithm>
#include <span>
#include <utility>

#include "analysis/operators/step_marks.h"
#include "analysis/operators/steps.h"
#include "base/statistics.h"

namespace purlin {
namespace {

// The GPU lags if it ends a step this share of the step after the host does. By judgement.
constexpr double kLagShare = 0.1;
constexpr size_t kMinStepsToLeaveOneOut = 3;

int32_t StepAround(std::span<const Interval> steps, int64_t time) {
  const auto step =
      static_cast<int32_t>(std::ranges::upper_bound(steps, time, {}, &Interval::start) -
                           steps.begin()) -
      1;
  return step >= 0 && time < steps[step].end ? step : kNoStep;
}

// Where the GPU lags behind the host, a step overlaps the one before it. If the recording lacks
// that one's work, the first step would count the lag as its own time.
bool FirstStepHoldsLag(const Activity& activity, const MarkedSteps& steps) {
  if (steps.host.size() < kMinStepsToLeaveOneOut || activity.events.empty() ||
      steps.of_event[0] != 0)
    return false;
  const auto [start, host_end] = steps.host[0];
  int64_t end = host_end;
  for (size_t i = 0; i < steps.of_event.size(); ++i) {
    if (steps.of_event[i] == 0) end = std::max(end, activity.events[i].end);
  }
  return static_cast<double>(end - host_end) > kLagShare * static_cast<double>(end - start);
}

// Without GPU work, a step that the recording cut is known by holding less than half as much as the
// median step.
std::vector<bool> FindWholeHostSteps(const Activity& activity, std::span<const Interval> steps) {
  std::vector<int64_t> spans(steps.size());
  for (const HostSpan& span : activity.spans) {
    const int32_t step = span.start == kNullInt ? kNoStep : StepAround(steps, span.start);
    if (step != kNoStep) ++spans[step];
  }
  std::vector<bool> whole(steps.size(), true);
  if (steps.empty()) return whole;
  const int64_t usual = Median(spans);
  for (const size_t edge : {size_t{0}, steps.size() - 1}) whole[edge] = 2 * spans[edge] >= usual;
  return whole;
}

MarkedSteps StepsOfBatches(const GraphInput& input, const std::vector<ServingBatch>& batches) {
  const Activity& activity = input.activity;
  MarkedSteps steps;
  for (const ServingBatch& batch : batches) steps.host.push_back(batch.host);
  std::vector<bool> has_work(batches.size(), activity.events.empty());
  for (const GpuEvent& event : activity.events) {
    const int32_t step =
        event.unlinked ? kNoStep : StepAround(steps.host, LaunchTimeOf(activity, event));
    steps.of_event.push_back(step);
    if (step != kNoStep) has_work[step] = true;
  }
  steps.steady = has_work;
  for (const EmptyLaunch& launch : activity.empty_launches) {
    const int32_t step = StepAround(steps.host, activity.spans[launch.call].start);
    if (step != kNoStep) steps.steady[step] = false;
  }
  // Where every step lacks kernels, they are all there is; a warning says so.
  if (std::ranges::count(steps.steady, true) == 0) steps.steady = has_work;
  for (size_t i = 0; i < batches.size(); ++i) {
    if (!batches[i].phase || (input.phase && input.phase != batches[i].phase))
      steps.steady[i] = false;
    if (steps.steady[i]) steps.batches.push_back(batches[i]);
  }
  return steps;
}

}  // namespace

MarkedSteps MarkedSteps::Of(const GraphInput& input) {
  const Activity& activity = input.activity;
  if (input.step_ranges.empty()) {
    const std::vector<ServingBatch> batches = FindServingBatches(activity);
    MarkedSteps served = batches.empty() ? MarkedSteps() : StepsOfBatches(input, batches);
    if (input.phase || !served.batches.empty()) return served;
  }
  RankSteps found = RankSteps::Of(activity, input.step_ranges);
  MarkedSteps steps{.of_event = std::move(found.of_event)};
  for (const Step& step : found.steps) {
    steps.host.push_back(step.host);
    steps.steady.push_back(!step.warm_up);
  }
  if (activity.events.empty()) {
    steps.host = HostSteps(activity, input.step_ranges);
    steps.steady = FindWholeHostSteps(activity, steps.host);
  }
  if (FirstStepHoldsLag(activity, steps)) steps.steady[0] = false;
  if (!steps.host.empty()) return steps;
  steps.steady = {true};
  steps.of_event.clear();
  steps.of_event.reserve(activity.events.size());
  for (const GpuEvent& event : activity.events) {
    steps.of_event.push_back(event.unlinked ? kNoStep : 0);
  }
  return steps;
}

}  // namespace purlin
