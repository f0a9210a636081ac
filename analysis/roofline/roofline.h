// The empirical roofline of each kernel of a workload: what limits it, how close it comes to that
// limit, and what to try.
//
//   Diagnostics diagnostics;
//   ASSIGN_OR_RETURN(const RooflineResult result, AnalyzeRoofline(workload, {}, diagnostics));
//   result.measured.kernels[0].standing;  // limited by L2, and at 30% of that roof
//   result.findings[0].advice;            // {kScratch, 96 bytes}, {kReuseBeforeL2}
//
// A first scan of the ranks finds each rank's GPU, and which counters were collected (plan.h). A
// second turns the counters of each launch into operations and bytes, and adds them up by kernel
// and GPU model (measure.h). gpu/roofline.h gives the roofs for that work, and advice.h draws the
// conclusions. docs/roofline.md has the formulas.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/roofline/advice.h"
#include "analysis/roofline/dispatches.h"
#include "analysis/roofline/measure.h"
#include "shard/workload.h"

namespace purlin {

// The share of the time from which a kernel is significant. It is Roofline Extractor's default.
inline constexpr double kSignificantTimePercent = 10;

struct RooflineOptions {
  std::string arch;  // the GPU model; empty to go by the files
  // As in analysis/choice/kernel_choice.h. They keep only these kernels and their launches, and
  // make them all significant. Shares of the time, and the GPUs' totals, stay those of all kernels.
  std::vector<std::string> kernels;
  std::vector<std::string> kernel_names;
  // In place of kSignificantTimePercent. Without it, the largest few are significant if none is.
  std::optional<double> significant_time_percent;
  // Each asks for the stream of the same name.
  bool dispatch_points = false;
  bool dispatch_details = false;  // the kernels then have the means of all counters too
  bool merged_counters = false;

  bool chooses_kernels() const { return !kernels.empty() || !kernel_names.empty(); }
};

struct RooflineResult {
  RooflineSurvey survey;
  RooflinePlan plan;
  // Without kernels only if there is no roofline, but there are merged counters to give.
  RooflineMeasurements measured;
  std::vector<KernelFindings> findings;  // one for each of the kernels
  size_t significant_kernels = 0;        // they come first

  // Null unless asked for. The first two have the same launches, but only the second their details.
  RecordStream<DispatchRoofline> dispatch_points;
  RecordStream<DispatchRoofline> dispatch_details;
  RecordStream<DispatchCounters> merged_counters;  // in the order of survey.AllCounters()
};

// FailedPrecondition if the source lacks the counters, or does not settle a GPU that has ceilings.
absl::StatusOr<RooflineResult> AnalyzeRoofline(const Workload& workload,
                                               const RooflineOptions& options,
                                               Diagnostics& diagnostics);

}  // namespace purlin
