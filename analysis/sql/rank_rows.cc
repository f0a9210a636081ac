#include "analysis/sql/rank_rows.h"

#include <algorithm>
#include <numeric>

#include "analysis/operators/python_frames.h"
#include "analysis/operators/span_loader.h"
#include "gpu/kernel_classes.h"

namespace purlin {
namespace {

template <typename Make>
SqlText Remembered(std::vector<std::optional<SqlText>>& known, size_t index, Make make) {
  if (index >= known.size()) known.resize(index + 1);
  if (!known[index]) known[index] = make();
  return *known[index];
}

std::vector<int64_t> NumbersOfSteps(const std::vector<Step>& steps) {
  constexpr std::string_view kPrefix = "ProfilerStep#";
  std::vector<int64_t> numbers(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const std::string_view name = steps[i].name;
    const auto stated =
        name.starts_with(kPrefix) ? ParseInt(name.substr(kPrefix.size())) : std::nullopt;
    if (!stated) {
      std::iota(numbers.begin(), numbers.end(), 1);
      break;
    }
    numbers[i] = *stated;
  }
  return numbers;
}

}  // namespace

const Activity& RankRows::activity() {
  if (!activity_) {
    absl::StatusOr<Activity> made = Activity::Of(*rank_);
    status_ = made.status();
    activity_.emplace(made.ok() ? *std::move(made) : Activity());
  }
  return *activity_;
}

const RankSteps& RankRows::steps() {
  if (!steps_) {
    steps_ = RankSteps::Of(activity(), step_ranges_);
    step_numbers_ = NumbersOfSteps(steps_->steps);
  }
  return *steps_;
}

RankDoubts RankRows::Doubts() const {
  return {.activity_skips = activity_ ? activity_->skips : Skips(),
          .lacks_named_steps = !step_ranges_.empty() && steps_ && steps_->steps.empty() &&
                               !activity_->events.empty()};
}

int32_t RankRows::EventOfLaunch(size_t launch) {
  if (event_of_launch_.empty()) {
    event_of_launch_.resize(rank_->launches.size(), -1);
    const GpuEvents& events = activity().events;
    for (int32_t i = 0; i < std::ssize(events); ++i) {
      if (events[i].launch >= 0) event_of_launch_[events[i].launch] = i;
    }
  }
  return event_of_launch_[launch];
}

int64_t RankRows::NumberOfStep(int32_t step) {
  return steps().steps.empty() || step == kNoStep ? kNullInt : step_numbers_[step];
}

int64_t RankRows::StepOfEvent(size_t event) {
  const std::vector<int32_t>& of_event = steps().of_event;
  return of_event.empty() ? kNullInt : NumberOfStep(of_event[event]);
}

int64_t RankRows::StepOf(const HostSpan& span) {
  const std::vector<Step>& all = steps().steps;
  const auto later = std::ranges::upper_bound(all, span.start, {},
                                              [](const Step& step) { return step.host.start; });
  if (span.start == kNullInt || later == all.begin() || span.start >= later[-1].host.end) {
    return kNullInt;
  }
  return NumberOfStep(static_cast<int32_t>(later - all.begin() - 1));
}

int64_t RankRows::IfKind(int32_t span, SpanKind kind) {
  return span != kNoSpan && activity().spans[span].kind == kind ? span : kNullInt;
}

int64_t RankRows::OperatorAround(int32_t span) {
  if (span == kNoSpan) return kNullInt;
  return IfKind(InnermostOperator(activity().texts, activity().spans, span), SpanKind::kOperator);
}

SqlText RankRows::KernelOf(size_t launch) {
  const uint32_t kernel = rank_->ShapeOf(rank_->launches[launch]).kernel;
  return Remembered(kernels_, kernel, [&] { return Verbatim(rank_->kernels[kernel]); });
}

SqlText RankRows::ClassOf(size_t launch) {
  const uint32_t kernel = rank_->ShapeOf(rank_->launches[launch]).kernel;
  return Remembered(classes_, kernel, [&] { return Text(ClassOfKernel(rank_->kernels[kernel])); });
}

SqlText RankRows::TextOf(TextId text) {
  return Remembered(texts_, text, [&] { return Text(activity().texts[text]); });
}

SqlText RankRows::NameOfSpan(int64_t span) {
  return span < 0 ? SqlText() : TextOf(activity().spans[span].name);
}

SqlText RankRows::ModuleOf(int32_t frame) {
  const int32_t module = frame == kNoFrame ? kNoFrame : activity().frames[frame].module;
  if (module == kNoFrame) return {};
  return Remembered(modules_, module, [&] { return Text(ModulePath(activity(), module)); });
}

}  // namespace purlin
