// The time and the kernels of each step, as a mean over the ranks.
//
//   StepMerger merger;
//   merger.Add(job.name, rank.number, StepsOfRank::Of(activity, patterns));  // each rank, in order
//   const JobSteps steps = std::move(merger).Finish();
//
// Steps of different ranks are the same step if they have the same name. steps.h explains how one
// rank's steps are found and timed.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "analysis/operators/span_tree.h"
#include "analysis/operators/statistics.h"
#include "analysis/operators/steps.h"

namespace purlin {

struct MergedStep {
  // Mean(totals.host_ns()) is the host time of a mean rank.
  double Mean(int64_t total) const {
    return static_cast<double>(total) / static_cast<double>(totals.count());
  }
  bool IsWarmUp() const { return 2 * warm_up_ranks > totals.count(); }

  std::string job;
  std::string name;
  pb::StepTotals totals;  // added over the ranks that have the step, which `count` counts
  RankSpread elapsed_ns;
  int64_t warm_up_ranks = 0;
};

// Of one steady step on one rank.
struct StepKernel {
  std::string name;
  double launches = 0;
  double time_ns = 0;
  double percent = 0;  // of the time of all kernels
};

struct JobSteps {
  std::vector<MergedStep> steps;    // as they first appear
  MergedStep steady;                // all that are not warm-up together, so Mean gives one of them
  std::vector<StepKernel> kernels;  // the costliest first
  int64_t ranks = 0;
  int64_t partial_steps = 0;  // left out, on the rank that has the most
  bool placed_by_gpu_time = false;
};

// One rank's part. It does not point into the activity.
struct StepsOfRank {
  static StepsOfRank Of(const Activity& activity, std::span<const std::string> patterns);

  RankSteps found;  // without `of_event`
  std::map<std::string, WeightedTime> steady_kernels;
};

class StepMerger {
 public:
  void Add(const std::string& job, int rank, const StepsOfRank& part);
  JobSteps Finish() &&;

 private:
  JobSteps out_;
  std::map<std::pair<std::string, std::string>, size_t> positions_;  // by job and name
  std::map<std::string, WeightedTime> kernels_;
};

}  // namespace purlin
