// Which runs can be compared with each other, and in what unit.
//
// Times mean the same only if the runs were timed the same way, on the same GPUs, and nothing is
// missing from them. A run that the user named must meet these conditions, or nothing is judged. A
// run that a label selected is left out with a warning, as long as another one remains:
//
//   a run was left out of the baseline, since job:tuesday is missing 3 of its 8 ranks, ...
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/compare/run.h"

namespace purlin {

struct ComparisonInputs {
  std::vector<ComparedRun> baseline;  // oldest first
  std::vector<ComparedRun> candidates;
  std::string baseline_name;
  std::vector<std::string> warnings;  // the functions below add to them
  // The unit that ChooseUnit chose, for candidates that are fetched later.
  bool by_steps = false;
  std::optional<ComparedRun> scaled_to;

  // The baseline's runs, and then the candidates.
  std::vector<ComparedRun*> AllRuns();
  // Whether labels selected all of the baseline.
  bool is_series() const;
};

// Why a run cannot be compared with another.
struct Mismatch {
  enum class Kind {
    kEmptyBaseline,
    kNoTimings,
    kTimedDifferently,  // one under counters, and one by a trace
    kGpu,
    kWorldSize,
    kLabel,
    kMissingRanks,
    kLostRecords,
    kNoSteps,
    kNoCommonKernel,
  };
  Kind kind;
  std::string cause;  // for an error or a warning: "the GPU differs: MI300X in a, and MI355X in b"
};

std::optional<Mismatch> TimingMismatch(const ComparedRun& baseline, const ComparedRun& run);
// Of the GPU, the world size, or the value of one of `same_labels`.
std::optional<Mismatch> SetUpMismatch(const ComparedRun& baseline, const ComparedRun& run,
                                      std::span<const std::string> same_labels = {});
std::optional<Mismatch> LostRecords(const ComparedRun& run);

// Leaves out the baseline's runs that have a mismatch. If the user named one of them, or no run
// would remain, it changes nothing and returns the mismatch.
std::optional<Mismatch> FilterBaseline(
    ComparisonInputs& inputs,
    const std::function<std::optional<Mismatch>(const ComparedRun&)>& mismatch_of);

// Takes all runs by their steps if they mark them, or else by their rate of work if any is a
// window. Call it after FilterBaseline, so that a run which is left out does not affect the choice.
std::optional<Mismatch> ChooseUnit(ComparisonInputs& inputs);

// Reads a candidate that waits outside memory, and brings it to the unit of the other runs.
absl::Status FetchAgain(const ComparisonInputs& inputs, ComparedRun& run);

// Scales every run to the work of the baseline's last one. The method is in work_rate.h.
std::optional<Mismatch> ScaleToSameWork(ComparisonInputs& inputs);

}  // namespace purlin
