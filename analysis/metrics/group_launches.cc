#include "analysis/metrics/group_launches.h"

namespace purlin {

GroupLaunches::GroupLaunches(const GpuGroup& group, const LaunchChoice& choice)
    : group_(group), choice_(choice), cache_(group.ranks) {
  for (const PickedKernel& kernel : choice.kernels) {
    const auto shapes = group.shapes.find(kernel.name);
    if (shapes == group.shapes.end()) continue;
    for (const LaunchSizes& sizes : shapes->second) {
      shape_numbers_[kernel.name][sizes] = static_cast<int32_t>(kernel_of_shape_.size());
      kernel_of_shape_.push_back(static_cast<int32_t>(kernels_.size()));
    }
    kernels_.push_back(kernel);
  }
}

std::vector<int32_t> GroupLaunches::ShapesOf(const Rank& rank) const {
  std::vector<int32_t> numbers(rank.shapes.size(), kLeftOut);
  for (size_t i = 0; i < rank.shapes.size(); ++i) {
    const auto kernel = shape_numbers_.find(rank.kernels[rank.shapes[i].kernel]);
    if (kernel == shape_numbers_.end()) continue;
    const auto shape = kernel->second.find(SizesOf(rank.shapes[i]));
    if (shape != kernel->second.end()) numbers[i] = shape->second;
  }
  std::vector<int32_t> shapes;
  shapes.reserve(rank.launches.size());
  for (const Launch& launch : rank.launches) {
    shapes.push_back(choice_.keeps(launch) ? numbers[launch.shape] : kLeftOut);
  }
  return shapes;
}

absl::Status GroupLaunches::Evaluate(const std::vector<MetricValues*>& values,
                                     NumberShapes number_shapes) {
  if (!number_shapes) number_shapes = [this](size_t, const Rank& rank) { return ShapesOf(rank); };
  // With rounded timestamps launches last 0, as in table 0.1, which makes every rate null. Beside
  // timed ranks, a 0 would inflate the rates.
  const double untimed = group_.timing_lost && !group_.timed ? 0 : kNullDouble;
  return purlin::Evaluate(LaunchSourceOf(cache_, std::move(number_shapes), untimed),
                          group_.gpu.Variables(), values);
}

absl::Status GroupLaunches::ForEachRank(
    const std::function<absl::Status(size_t, const Rank&, const std::vector<int32_t>&)>& visit) {
  for (size_t i = 0; i < group_.ranks.size(); ++i) {
    ASSIGN_OR_RETURN(const std::shared_ptr<const Rank> rank, cache_.Open(i));
    RETURN_IF_ERROR(visit(i, *rank, ShapesOf(*rank)));
  }
  return absl::OkStatus();
}

}  // namespace purlin
