#include "analysis/operators/step_marks.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

namespace purlin {
namespace {

// Steady steps differ by a few percent, in launches and in time, and must not be taken for
// partial ones. A tenth less is judgement.
constexpr double kClearlyLess = 0.9;

// One recording's steps, from the end that is examined inwards.
class RecordingEdge {
 public:
  RecordingEdge(const Activity& activity, std::span<const int32_t> of_event,
                std::span<const StepMark> marks, std::vector<int32_t> steps)
      : activity_(activity), of_event_(of_event), marks_(marks), steps_(std::move(steps)) {}

  bool CutsItsStep() const {
    const StepMark& edge = marks_[steps_.front()];
    std::span<const int32_t> others = std::span(steps_).subspan(1);
    // The far end may be cut too.
    if (others.size() > 1 && marks_[others.back()].totals.launches() != edge.totals.launches()) {
      others = others.first(others.size() - 1);
    }
    int64_t fewest = INT64_MAX;
    int64_t shortest = INT64_MAX;
    for (const int32_t step : others) {
      const StepMark& mark = marks_[step];
      fewest = std::min(fewest, mark.totals.launches());
      shortest = std::min(shortest, mark.host.end - mark.host.start);
    }
    if (edge.totals.launches() >= fewest || HasLaunchBeyond(edge)) return false;

    // Of only two steps, the larger may be a warm-up, so more is asked of the smaller.
    const bool several = steps_.size() > 2;
    const auto clearly_less = [](int64_t a, int64_t b) {
      return static_cast<double>(a) < kClearlyLess * static_cast<double>(b);
    };
    if (several && clearly_less(edge.totals.launches(), fewest) &&
        clearly_less(edge.host.end - edge.host.start, shortest)) {
      return true;
    }
    const std::vector<TextId> own = KernelsOf(steps_[0]);
    const std::vector<TextId> next = KernelsOf(steps_[1]);
    const bool varied = std::ranges::adjacent_find(next, std::not_equal_to()) != next.end();
    return (several || varied) && std::ranges::mismatch(own, next).in1 == own.end();
  }

 private:
  bool is_last() const { return steps_[0] > steps_[1]; }

  // Then the program closed the step, and the recording did not.
  bool HasLaunchBeyond(const StepMark& edge) const {
    return std::ranges::any_of(activity_.events, [&](const GpuEvent& event) {
      if (event.shard != edge.shard || event.cause == kNoSpan) return false;
      const int64_t launched = activity_.spans[event.cause].start;
      if (launched == kNullInt) return false;
      // A lagging GPU's last kernels may belong to a step before the host's last.
      if (const int32_t step = MarkAt(marks_, launched); step >= 0 && marks_[step].lacks_end) {
        return false;
      }
      return is_last() ? launched >= edge.host.end : launched < edge.host.start;
    });
  }

  // In order of launch, starting from the side that the recording has not cut.
  std::vector<TextId> KernelsOf(int32_t step) const {
    std::vector<std::pair<int64_t, TextId>> kernels;
    for (size_t i = 0; i < of_event_.size(); ++i) {
      if (of_event_[i] != step) continue;
      const GpuEvent& event = activity_.events[i];
      if (event.IsProgramKernel()) kernels.emplace_back(LaunchTimeOf(activity_, event), event.name);
    }
    std::ranges::stable_sort(kernels, {}, &std::pair<int64_t, TextId>::first);
    if (!is_last()) std::ranges::reverse(kernels);
    std::vector<TextId> names;
    names.reserve(kernels.size());
    for (const auto& [time, name] : kernels) names.push_back(name);
    return names;
  }

  const Activity& activity_;
  std::span<const int32_t> of_event_;
  std::span<const StepMark> marks_;
  std::vector<int32_t> steps_;  // at least two
};

}  // namespace

int32_t MarkAt(std::span<const StepMark> marks, int64_t time) {
  const auto later =
      std::ranges::upper_bound(marks, time, {}, [](const StepMark& m) { return m.host.start; });
  const auto position = static_cast<int32_t>(later - marks.begin()) - 1;
  return position >= 0 && time < marks[position].host.end ? position : -1;
}

int64_t LaunchTimeOf(const Activity& activity, const GpuEvent& event) {
  const int64_t launched = event.cause == kNoSpan ? kNullInt : activity.spans[event.cause].start;
  return launched != kNullInt ? launched : event.start;
}

void FindPartialSteps(const Activity& activity, std::span<const int32_t> of_event,
                      std::span<StepMark> marks) {
  for (const auto& [call, lost] : activity.empty_launches) {
    const int32_t step = MarkAt(marks, activity.spans[call].start);
    if (step >= 0) (lost ? marks[step].lost_kernels : marks[step].lacks_end) = true;
  }
  for (int32_t next = 0; next < std::ssize(marks);) {
    std::vector<int32_t> steps;
    for (const uint32_t shard = marks[next].shard;
         next < std::ssize(marks) && marks[next].shard == shard; ++next) {
      if (marks[next].is_whole()) steps.push_back(next);
    }
    if (steps.size() < 2) continue;
    if (RecordingEdge(activity, of_event, marks, steps).CutsItsStep()) {
      marks[steps.front()].lacks_start = true;
    }
    std::ranges::reverse(steps);
    if (RecordingEdge(activity, of_event, marks, steps).CutsItsStep()) {
      marks[steps.front()].lacks_end = true;
    }
  }
  // Where every step lost kernels, they are all there is; a warning says so.
  if (std::ranges::none_of(marks, &StepMark::is_whole)) {
    for (StepMark& mark : marks) mark.lost_kernels = false;
  }
}

}  // namespace purlin
