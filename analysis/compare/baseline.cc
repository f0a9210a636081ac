#include "analysis/compare/baseline.h"

#include <algorithm>
#include <utility>

#include "analysis/percent.h"
#include "base/strings.h"

namespace purlin {
namespace {

void LeaveOutOfBaseline(ComparisonInputs& inputs, ptrdiff_t run, const std::string& cause) {
  inputs.warnings.push_back("a run was left out of the baseline, since " + cause);
  inputs.baseline.erase(inputs.baseline.begin() + run);
}

bool HasWindows(ComparisonInputs& inputs) {
  return std::ranges::any_of(inputs.AllRuns(), &ComparedRun::windowed);
}

// Returns whether it took the runs by their steps.
bool UseStepsIfMarked(ComparisonInputs& inputs) {
  const auto lacks_steps = [](const ComparedRun& run) -> std::optional<Mismatch> {
    if (run.marks_steps) return std::nullopt;
    return Mismatch{Mismatch::Kind::kNoSteps, run.name + " marks no steps"};
  };
  constexpr auto has_steps = &ComparedRun::marks_steps;
  if (std::ranges::all_of(inputs.candidates, has_steps) && !FilterBaseline(inputs, lacks_steps)) {
    inputs.by_steps = true;
    for (ComparedRun* run : inputs.AllRuns()) {
      if (!run->fetch_again)
        *run = RunOf(run->name, run->source, /*by_steps=*/true, run->from_label);
    }
    return true;
  }
  if (std::ranges::any_of(inputs.candidates, has_steps) ||
      std::ranges::any_of(inputs.baseline, has_steps)) {
    inputs.warnings.push_back(StrCat("only some of the runs mark their steps, so ",
                                     HasWindows(inputs) ? "rates of work" : "whole runs",
                                     " are compared"));
  }
  return false;
}

// A whole run has a start-up that windows lack, so a baseline with both would look noisy. Of the
// runs that a label selected, a whole candidate keeps the whole ones, if there are any. A window
// keeps the windows, and the whole runs before the first of them.
void KeepToOneKindOfRun(ComparisonInputs& inputs) {
  const std::vector<ComparedRun>& baseline = inputs.baseline;
  const bool of_windows = std::ranges::any_of(inputs.candidates, &ComparedRun::windowed);
  if (std::ranges::all_of(baseline, &ComparedRun::windowed)) return;
  const auto first_window =
      std::ranges::find(baseline, true, &ComparedRun::windowed) - baseline.begin();
  for (auto i = std::ssize(baseline) - 1; i >= first_window; --i) {
    const ComparedRun& run = baseline[i];
    if (run.from_label && run.windowed != of_windows)
      LeaveOutOfBaseline(inputs, i, run.name + (of_windows ? " is a whole run" : " is a window"));
  }
}

Mismatch NoCommonKernel(const ComparedRun& one, const ComparedRun& other) {
  return {Mismatch::Kind::kNoCommonKernel,
          StrCat(one.name, " and ", other.name,
                 " have no kernel in common by which to count the work in a window")};
}

}  // namespace

std::vector<ComparedRun*> ComparisonInputs::AllRuns() {
  std::vector<ComparedRun*> runs;
  for (std::vector<ComparedRun>* side : {&baseline, &candidates}) {
    for (ComparedRun& run : *side) runs.push_back(&run);
  }
  return runs;
}

bool ComparisonInputs::is_series() const {
  return std::ranges::all_of(baseline, &ComparedRun::from_label);
}

std::optional<Mismatch> TimingMismatch(const ComparedRun& baseline, const ComparedRun& run) {
  for (const ComparedRun* each : {&baseline, &run}) {
    if (!each->conditions.timed || each->times.elapsed() <= 0)
      return {{Mismatch::Kind::kNoTimings, each->name + " has no timings, such as a kernel trace"}};
  }
  if (baseline.conditions.host_only != run.conditions.host_only) {
    const ComparedRun& lacking = run.conditions.host_only ? run : baseline;
    return {{Mismatch::Kind::kNoTimings, lacking.name + " has no kernels, and the other has"}};
  }
  const bool counted = run.conditions.under_counters;
  if (baseline.conditions.under_counters == counted) return std::nullopt;
  return Mismatch{Mismatch::Kind::kTimedDifferently,
                  StrCat((counted ? run : baseline).name,
                         " was timed under counters, which slow kernels down, and ",
                         (counted ? baseline : run).name,
                         " by a trace; `purlin analyze` sets their counters side by side")};
}

std::optional<Mismatch> SetUpMismatch(const ComparedRun& baseline, const ComparedRun& run,
                                      std::span<const std::string> same_labels) {
  using enum Mismatch::Kind;
  const auto differs = [&](Mismatch::Kind kind, std::string_view what, const auto& before,
                           const auto& after) {
    return Mismatch{kind, StrCat(what, " differs: ", before, " in ", baseline.name, ", and ", after,
                                 " in ", run.name)};
  };
  const Conditions& before = baseline.conditions;
  const Conditions& after = run.conditions;
  if (!before.gpu.empty() && !after.gpu.empty() && before.gpu != after.gpu)
    return differs(kGpu, "the GPU", before.gpu, after.gpu);
  if (before.world_size != after.world_size)
    return differs(kWorldSize, "the world size", before.world_size, after.world_size);
  for (const std::string& label : same_labels) {
    const auto was = FindProperty(baseline.source->jobs(0).labels(), label);
    const auto now = FindProperty(run.source->jobs(0).labels(), label);
    if (was != now)
      return differs(kLabel, "the label " + label, was.value_or("none"), now.value_or("none"));
    if (!now)
      return {
          {kLabel, StrCat("neither ", baseline.name, " nor ", run.name, " has the label ", label)}};
  }
  return std::nullopt;
}

std::optional<Mismatch> LostRecords(const ComparedRun& run) {
  if (!run.lost_too_many()) return std::nullopt;
  return Mismatch{
      Mismatch::Kind::kLostRecords,
      StrCat("the tracer lost the kernels of ", Counted(run.lost_launches, "launch call"), " in ",
             run.name, " (", Percent(100 * run.lost_share),
             "), whose time shows as idle or not at all")};
}

std::optional<Mismatch> FilterBaseline(
    ComparisonInputs& inputs,
    const std::function<std::optional<Mismatch>(const ComparedRun&)>& mismatch_of) {
  if (inputs.baseline.empty())
    return {{Mismatch::Kind::kEmptyBaseline, inputs.baseline_name + " has no other merged run"}};
  std::vector<std::optional<Mismatch>> found;
  for (const ComparedRun& run : inputs.baseline) {
    if (found.emplace_back(mismatch_of(run)) && !run.from_label) return found.back();
  }
  if (std::ranges::all_of(found, [](const auto& each) { return each.has_value(); }))
    return found.back();
  for (auto i = std::ssize(found) - 1; i >= 0; --i) {
    if (const std::optional<Mismatch>& each = found[i]) LeaveOutOfBaseline(inputs, i, each->cause);
  }
  return std::nullopt;
}

std::optional<Mismatch> ChooseUnit(ComparisonInputs& inputs) {
  if (UseStepsIfMarked(inputs)) return std::nullopt;
  KeepToOneKindOfRun(inputs);
  if (!HasWindows(inputs)) return std::nullopt;
  const ComparedRun& first = inputs.candidates[0];
  const std::optional<Mismatch> mismatch = FilterBaseline(inputs, [&](const ComparedRun& run) {
    const auto is_shared = [&](const auto& kernel) { return first.kernels.contains(kernel.first); };
    return std::ranges::any_of(run.kernels, is_shared) ? std::nullopt
                                                       : std::optional(NoCommonKernel(run, first));
  });
  return mismatch ? mismatch : ScaleToSameWork(inputs);
}

absl::Status FetchAgain(const ComparisonInputs& inputs, ComparedRun& run) {
  if (!run.fetch_again) return absl::OkStatus();
  ASSIGN_OR_RETURN(auto source, run.fetch_again());
  run = RunOf(run.name, std::move(source), inputs.by_steps, run.from_label);
  if (!inputs.scaled_to) return absl::OkStatus();
  std::optional<ComparedRun> scaled = ScaledToWork(run, *inputs.scaled_to);
  if (!scaled)
    return FailedPrecondition("nothing to compare: %s",
                              NoCommonKernel(run, *inputs.scaled_to).cause);
  run = *std::move(scaled);
  return absl::OkStatus();
}

std::optional<Mismatch> ScaleToSameWork(ComparisonInputs& inputs) {
  const ComparedRun& reference = inputs.scaled_to.emplace(inputs.baseline.back());
  for (ComparedRun* run : inputs.AllRuns()) {
    if (run->fetch_again) continue;
    std::optional<ComparedRun> scaled = ScaledToWork(*run, reference);
    if (!scaled) return NoCommonKernel(*run, reference);
    *run = *std::move(scaled);
  }
  return std::nullopt;
}

}  // namespace purlin
