// Time per step and kernels per step, over all ranks.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/operators/span_tree.h"
#include "analysis/operators/statistics.h"
#include "analysis/operators/steps.h"
#include "report/report.h"

namespace purlin {

// One rank's part. It does not point into the activity.
struct StepsOfRank {
  static StepsOfRank Of(const Activity& activity, std::span<const std::string> patterns);

  std::vector<Step> steps;
  std::map<std::string, WeightedTime> steady_kernels;
  bool placed_by_gpu_time = false;
  int64_t partial_steps = 0;
};

class StepTables {
 public:
  void Add(const std::string& job, int rank, const StepsOfRank& part);
  bool empty() const { return steps_.empty(); }
  bool has_partial_steps() const { return partial_steps_ > 0; }
  // `steps` and `step_kernels`. If no step is whole, the report's timeline says so.
  void AddTo(Report& report) const;

 private:
  struct MergedStep {
    std::string job;
    std::string name;
    pb::StepTotals totals;
    RankSpread elapsed;
    int64_t warm_up_ranks = 0;
  };
  void AddKernels(Report& report) const;

  std::vector<MergedStep> steps_;  // as they first appear
  std::map<std::pair<std::string, std::string>, size_t> positions_;
  pb::StepTotals steady_;
  std::map<std::string, WeightedTime> kernels_;
  int64_t ranks_ = 0;
  int64_t partial_steps_ = 0;  // the most of any rank
  bool placed_by_gpu_time_ = false;
};

}  // namespace purlin
