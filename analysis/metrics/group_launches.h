// The chosen launches of the ranks that share one GPU model, on which metrics are evaluated.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/metrics/gpu_groups.h"
#include "analysis/metrics/metric_values.h"

namespace purlin {

// A row of table 0.1 that --kernel picks.
struct PickedKernel {
  int64_t index = 0;
  std::string name;
  double percent = 0;  // of all GPU time; NaN without timing
};

struct LaunchChoice {
  LaunchFilter filter;                // --dispatch and --gpu-id
  std::vector<PickedKernel> kernels;  // by index
  bool narrowed = false;              // whether a flag picked the kernels
  int64_t launches = 0;               // that are kept, of those kernels
};

// The group must outlive it.
class GroupLaunches {
 public:
  GroupLaunches(const GpuGroup& group, const LaunchChoice& choice);

  const GpuGroup& group() const { return group_; }
  // The chosen kernels that ran on this model.
  const std::vector<PickedKernel>& kernels() const { return kernels_; }
  const std::vector<int32_t>& kernel_of_shape() const { return kernel_of_shape_; }
  const LaunchSource& source() const { return source_; }
  // Values that will have a group for each of those kernels.
  MetricValues ValuesByKernel() const {
    return MetricValues(FormulaQuery::Grouping::kShapes, kernel_of_shape_);
  }

  absl::Status Evaluate(const std::vector<MetricValues*>& values) const;
  // The same on single launches, each of which is a shape.
  absl::Status EvaluateSingled(const std::vector<MetricValues*>& values,
                               LaunchNumbering::Singled launches) const;
  // Calls `visit` with each rank's index, the rank, and the shape of each launch or kLeftOut. It
  // runs on this worker alone.
  absl::Status ForEachRank(
      const std::function<absl::Status(size_t, const Rank&, const std::vector<int32_t>&)>& visit)
      const;

 private:
  const GpuGroup& group_;
  std::vector<PickedKernel> kernels_;
  std::vector<int32_t> kernel_of_shape_;
  LaunchSource source_;
};

}  // namespace purlin
