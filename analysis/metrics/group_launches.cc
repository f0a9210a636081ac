#include "analysis/metrics/group_launches.h"

#include "base/parallel.h"

namespace purlin {

GroupLaunches::GroupLaunches(const GpuGroup& group, const LaunchChoice& choice)
    : group_(group),
      source_{.pieces = {.all = PiecesOfRanks(group.ranks), .progress = group.progress},
              .numbering = {.filter = choice.filter},
              .launches = choice.launches} {
  // With rounded timestamps launches last 0, as in table 0.1, which makes every rate null. Beside
  // timed ranks, a 0 would inflate the rates.
  if (group.timing_lost && !group.timed) source_.numbering.untimed = 0;
  for (const PickedKernel& kernel : choice.kernels) {
    const auto shapes = group.shapes.find(kernel.name);
    if (shapes == group.shapes.end()) continue;
    for (const LaunchSizes& sizes : shapes->second) {
      source_.numbering.shapes[kernel.name][sizes] = static_cast<int32_t>(kernel_of_shape_.size());
      kernel_of_shape_.push_back(static_cast<int32_t>(kernels_.size()));
    }
    kernels_.push_back(kernel);
  }
}

absl::Status GroupLaunches::Evaluate(const std::vector<MetricValues*>& values) const {
  return purlin::Evaluate(source_, group_.gpu.Variables(), values);
}

absl::Status GroupLaunches::EvaluateSingled(const std::vector<MetricValues*>& values,
                                            LaunchNumbering::Singled launches) const {
  const LaunchSource source = {
      .pieces = source_.pieces,
      .numbering = {.singled = std::move(launches), .untimed = source_.numbering.untimed}};
  return purlin::Evaluate(source, group_.gpu.Variables(), values);
}

absl::Status GroupLaunches::ForEachRank(
    const std::function<absl::Status(size_t, const Rank&, const std::vector<int32_t>&)>& visit)
    const {
  const std::vector<PlacedRank>& ranks = group_.ranks;
  return ParallelMap<Rank>(
      ranks.size(), [&](size_t i) { return Rank::Join(*ranks[i].shards); },
      [&](size_t i, const Rank& rank) {
        return visit(i, rank, source_.numbering.Of(*ranks[i].job, rank));
      });
}

}  // namespace purlin
