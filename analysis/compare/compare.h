// The analyses behind `compare` and `check`.
//
//   ComparisonInputs inputs = {.baseline = {RunOf("before", before, false)},
//                              .candidates = {RunOf("after", after, false)}};
//   const CheckResult check = CheckRun(std::move(inputs), {});
//   if (check.outcome == CheckResult::Outcome::kRegression) ...
//
// Both first keep the runs that can be compared and bring them to one unit (baseline.h), and then
// judge each candidate (comparison.h), and its causes (causes.h). They differ in what they
// tolerate. A comparison of unlike or incomplete runs can still be informative, so CompareRuns
// makes it and notes the difference. A gate must not pass or fail on such runs, so CheckRun does
// not judge them.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/compare/baseline.h"
#include "analysis/compare/causes.h"
#include "analysis/compare/comparison.h"
#include "analysis/compare/program_changes.h"
#include "base/status.h"

namespace purlin {

struct ComparisonResult {
  // The runs that were kept, in the unit that they were compared in. Comparisons point into them.
  std::unique_ptr<ComparisonInputs> runs;
  std::vector<Comparison> comparisons;  // one for each candidate
  std::vector<CauseComparison> causes;  // likewise
  CompareBy by = CompareBy::kKernel;
  std::vector<ProgramChanges> program_changes;  // likewise, unless it is by kernel
  std::vector<Mismatch> set_up_differences;
  std::vector<Mismatch> incomplete_runs;
};

// Sees the result when a candidate's comparison has been added to it.
using ComparisonVisitor = std::function<absl::Status(const ComparisonResult&)>;

// `inputs` has at least one candidate, and the first is in memory. Fails if the runs' times cannot
// be compared at all. With `visit`, each candidate's summary and kernels are freed after its visit,
// so that memory follows one candidate.
absl::StatusOr<ComparisonResult> CompareRuns(ComparisonInputs inputs, const Thresholds& thresholds,
                                             CompareBy by = CompareBy::kKernel,
                                             const ComparisonVisitor& visit = nullptr);

struct CheckOptions {
  Thresholds thresholds;
  bool gates_kernels = false;  // a kernel beyond `thresholds.kernel_percent` also fails the check
  std::vector<std::string> same_labels;
  // The mean rank hardly moves when a few of many are missing. The value is judgement.
  double max_missing_percent = 5;
  CompareBy by = CompareBy::kKernel;  // it plays no part in the outcome
};

struct CheckResult {
  enum class Outcome { kPass, kRegression, kCannotJudge };
  Outcome outcome = Outcome::kCannotJudge;
  // The job's own verdict, and any doubt about windows, are in the one comparison. With a mismatch
  // there is no comparison.
  ComparisonResult compared;
  std::vector<const KernelChange*> failed_kernels;  // with `gates_kernels`
  std::optional<Mismatch> mismatch;
  // Set if the runs differ in their ranks, and one holds only this rank, which --rank could judge.
  std::optional<int> lone_rank;
};

// `inputs` has exactly one candidate.
CheckResult CheckRun(ComparisonInputs inputs, const CheckOptions& options);

}  // namespace purlin
