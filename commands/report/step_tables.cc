#include "commands/report/step_tables.h"

#include <algorithm>

#include "base/strings.h"
#include "commands/report/named_rows.h"

namespace purlin {
namespace {

constexpr int64_t kShownSteps = 10;

}  // namespace

StepsOfRank StepsOfRank::Of(const Activity& activity, std::span<const std::string> patterns) {
  RankSteps found = RankSteps::Of(activity, patterns);
  std::vector<WeightedTime> by_text(found.steps.empty() ? 0 : activity.texts.size());
  for (size_t i = 0; i < found.of_event.size(); ++i) {
    const GpuEvent& event = activity.events[i];
    if (!event.IsProgramKernel() || !found.IsSteady(i)) continue;
    by_text[event.name].Add(event.end - event.start);
  }
  StepsOfRank part = {std::move(found.steps), {}, found.placed_by_gpu_time, found.partial_steps};
  for (size_t text = 0; text < by_text.size(); ++text) {
    if (by_text[text].count > 0) part.steady_kernels[activity.texts[text]] = by_text[text];
  }
  return part;
}

void StepTables::Add(const std::string& job, int rank, const StepsOfRank& part) {
  ++ranks_;
  partial_steps_ = std::max(partial_steps_, part.partial_steps);
  for (const Step& step : part.steps) {
    const auto [position, is_new] = positions_.try_emplace({job, step.name}, steps_.size());
    if (is_new) steps_.push_back({job, step.name});
    MergedStep& merged = steps_[position->second];
    AddStepTotals(step.totals, merged.totals);
    merged.elapsed.Add(rank, static_cast<double>(step.totals.timeline().elapsed_ns()));
    if (step.warm_up) {
      ++merged.warm_up_ranks;
    } else {
      AddStepTotals(step.totals, steady_);
    }
  }
  for (const auto& [name, time] : part.steady_kernels) kernels_[name].Add(time, 1);
  placed_by_gpu_time_ = placed_by_gpu_time_ || part.placed_by_gpu_time;
}

void StepTables::AddTo(Report& report) const {
  if (empty()) {
    Table* timeline = report.FindTable("gpu_timeline");
    if (has_partial_steps() && timeline != nullptr) {
      StrAppend(&timeline->note, timeline->note.empty() ? "" : " ",
                "There is no table of steps, since the trace holds no step whole.");
    }
    return;
  }
  NamedRows rows(report, "steps", ranks_ > 1 ? "Steps of a Mean Rank" : "Steps");
  rows.table().shown_rows = kShownSteps;
  for (const auto& [job, name, totals, elapsed, warm_up_ranks] : steps_) {
    const auto ranks = static_cast<double>(totals.count());
    const pb::Timeline& timeline = totals.timeline();
    rows.Next();
    if (!job.empty()) rows.Show("Job", job);
    rows.Show("Step", name)
        .Keep("Ranks", totals.count())
        .ShowTime("Time(ns)", timeline.elapsed_ns() / ranks)
        .ShowTime("Busy(ns)", timeline.busy_ns() / ranks)
        .ShowTime("Exposed_Comm(ns)", timeline.exposed_communication_ns() / ranks)
        .ShowTime("Host(ns)", totals.host_ns() / ranks)
        .Show("Kernels", WholeIfExact(totals.launches() / ranks))
        .Show("Warm_Up", 2 * warm_up_ranks > totals.count())
        .ShowSpread(elapsed, elapsed.ranks);
  }
  const auto steady = static_cast<double>(steady_.count());
  std::string& note = rows.table().note;
  if (steps_.size() > 1) {
    note = absl::StrFormat("Warm-up aside, time per step: %s; kernels per step: %.6g. ",
                           HumanDuration(steady_.timeline().elapsed_ns() / steady),
                           steady_.launches() / steady);
  }
  if (has_partial_steps()) {
    StrAppend(&note, "Left out: ", Counted(partial_steps_, "step"),
              " that the trace holds only a part of. ");
  }
  if (placed_by_gpu_time_) note += "Kernels whose launch was not traced count where they ran.";
  AddKernels(report);
}

void StepTables::AddKernels(Report& report) const {
  std::vector<std::pair<std::string_view, WeightedTime>> kernels(kernels_.begin(), kernels_.end());
  std::ranges::stable_sort(kernels, std::greater(), [](const auto& k) { return k.second.plain; });
  const auto steps = static_cast<double>(steady_.count());
  NamedRows rows(report, "step_kernels", "Kernels per Step");
  rows.table().shown_rows = kShownSteps;
  for (const auto& [name, time] : kernels) {
    rows.Next()
        .Show("Kernel_Name", name, Style::kName)
        .Show("Count_per_Step", static_cast<double>(time.count) / steps)
        .ShowTime("Time_per_Step(ns)", time.plain / steps)
        .Show("Percent", 100 * time.plain / static_cast<double>(steady_.kernel_ns()));
  }
}

}  // namespace purlin
