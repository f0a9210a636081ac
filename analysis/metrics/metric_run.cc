#include "analysis/metrics/metric_run.h"

namespace purlin {

TimeUnit TimeUnit::Of(const Flags& flags) {
  const std::map<std::string, double> units = {{"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
  const auto found = units.find(flags.Text("time-unit"));
  return found == units.end() ? TimeUnit{} : TimeUnit{found->first, found->second};
}

MetricRun::MetricRun(const GpuGroup& group, const LaunchChoice& choice, const Flags& flags,
                     std::string suffix)
    : group(group), flags(flags), choice_(choice), suffix_(std::move(suffix)), cache_(group.ranks) {
  std::vector<int32_t> kernel_of_shape;
  for (const PickedKernel& kernel : choice.kernels) {
    const auto shapes = group.shapes.find(kernel.name);
    if (shapes == group.shapes.end()) continue;
    for (const LaunchSizes& sizes : shapes->second) {
      shape_numbers_[kernel.name][sizes] = static_cast<int32_t>(kernel_of_shape.size());
      kernel_of_shape.push_back(static_cast<int32_t>(kernels.size()));
    }
    kernels.push_back(&kernel);
  }
  per_kernel = MetricValues(FormulaQuery::Grouping::kShapes, std::move(kernel_of_shape));
  judged = per_kernel;
  judged.OverrideVariables(group.gpu.mends);
}

std::vector<int32_t> MetricRun::ShapesOf(const Rank& rank) const {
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

LaunchSource MetricRun::SourceOf(const NumberShapes& number_shapes) {
  // With rounded timestamps launches last 0, as in table 0.1, which makes every rate null. Beside
  // timed ranks, a 0 would inflate the rates.
  return LaunchSourceOf(cache_, number_shapes, group.timing_lost && !group.timed ? 0 : kNullDouble);
}

absl::Status MetricRun::Evaluate() {
  return purlin::Evaluate(SourceOf([this](size_t, const Rank& rank) { return ShapesOf(rank); }),
                          group.gpu.Variables(), {&job, &per_kernel, &per_rank, &judged});
}

absl::Status MetricRun::EvaluateOn(const NumberShapes& number_shapes, MetricValues& values) {
  return purlin::Evaluate(SourceOf(number_shapes), group.gpu.Variables(), {&values});
}

absl::Status MetricRun::ForEachRank(
    const std::function<absl::Status(size_t, const Rank&, const std::vector<int32_t>&)>& visit) {
  for (size_t i = 0; i < group.ranks.size(); ++i) {
    ASSIGN_OR_RETURN(const std::shared_ptr<const Rank> rank, cache_.Open(i));
    RETURN_IF_ERROR(visit(i, *rank, ShapesOf(*rank)));
  }
  return absl::OkStatus();
}

Table& MetricRun::AddTable(Report& report, std::string_view id, std::string_view title,
                           std::vector<Column> columns) const {
  return report.AddTable(
      StrCat(id, suffix_),
      suffix_.empty() ? std::string(title) : StrCat(title, " (", suffix_.substr(1), ")"),
      std::move(columns));
}

Cell MetricRun::RankLabel(size_t index) const {
  const PlacedRank& rank = group.ranks[index];
  if (rank.job->name.empty()) return rank.shards->rank;
  return StrCat(rank.job->name, ":", rank.shards->rank);
}

}  // namespace purlin
