#include "analysis/operators/job_steps.h"

#include <algorithm>
#include <functional>

namespace purlin {

StepsOfRank StepsOfRank::Of(const Activity& activity, std::span<const std::string> patterns) {
  StepsOfRank part = {RankSteps::Of(activity, patterns)};
  std::vector<WeightedTime> by_text(part.found.steps.empty() ? 0 : activity.texts.size());
  for (size_t i = 0; i < part.found.of_event.size(); ++i) {
    const GpuEvent& event = activity.events[i];
    if (!event.IsProgramKernel() || !part.found.IsSteady(i)) continue;
    by_text[event.name].Add(event.end - event.start);
  }
  part.found.of_event = std::vector<int32_t>();  // frees it while the part waits for its turn
  for (size_t text = 0; text < by_text.size(); ++text) {
    if (by_text[text].count > 0) part.steady_kernels[activity.texts[text]] = by_text[text];
  }
  return part;
}

void StepMerger::Add(const std::string& job, int rank, const StepsOfRank& part) {
  ++out_.ranks;
  out_.partial_steps = std::max(out_.partial_steps, part.found.partial_steps);
  out_.placed_by_gpu_time |= part.found.placed_by_gpu_time;
  for (const Step& step : part.found.steps) {
    const auto [position, is_new] = positions_.try_emplace({job, step.name}, out_.steps.size());
    if (is_new) out_.steps.push_back({job, step.name});
    MergedStep& merged = out_.steps[position->second];
    AddStepTotals(step.totals, merged.totals);
    merged.elapsed_ns.Add(rank, static_cast<double>(step.totals.timeline().elapsed_ns()));
    if (step.warm_up) {
      ++merged.warm_up_ranks;
    } else {
      AddStepTotals(step.totals, out_.steady.totals);
    }
  }
  for (const auto& [name, time] : part.steady_kernels) kernels_[name].Add(time, 1);
}

JobSteps StepMerger::Finish() && {
  std::vector<std::pair<std::string, WeightedTime>> kernels(kernels_.begin(), kernels_.end());
  std::ranges::stable_sort(kernels, std::greater(), [](const auto& k) { return k.second.plain; });
  const auto steps = static_cast<double>(out_.steady.totals.count());
  const auto all_ns = static_cast<double>(out_.steady.totals.kernel_ns());
  for (const auto& [name, time] : kernels) {
    out_.kernels.push_back({name, static_cast<double>(time.count) / steps, time.plain / steps,
                            100 * time.plain / all_ns});
  }
  return std::move(out_);
}

}  // namespace purlin
