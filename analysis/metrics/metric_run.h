// The counter metrics of the ranks that share one GPU model: what was asked, and the values that
// the tables of this folder are made from.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/metrics/gpu_profile.h"
#include "analysis/metrics/launch_source.h"
#include "analysis/metrics/metric_values.h"
#include "proto/query.h"

namespace purlin {

// Launches of a kernel with the same grid, workgroup and LDS sizes stand in for one another.
using LaunchSizes = std::array<int64_t, 3>;
inline LaunchSizes SizesOf(const Shape& shape) { return {shape.grid, shape.workgroup, shape.lds}; }

struct GpuGroup {
  GpuProfile gpu;  // of its first rank
  std::vector<PlacedRank> ranks;
  std::map<std::string, std::set<LaunchSizes>> shapes;  // by kernel, of the launches that are kept
  std::set<std::string> counters;
  // The blocks that were asked of the profiler; none stands for all.
  std::optional<std::set<std::string>> profiled_blocks = std::set<std::string>();
  bool timed = false;
  bool timing_lost = false;  // to rounded timestamps, in some rank
};

// A row of table 0.1 that --kernel picks.
struct PickedKernel {
  int64_t index = 0;
  std::string name;
  double percent = 0;  // of all GPU time; NaN without timing
};

struct LaunchChoice {
  std::function<bool(const Launch&)> keeps;  // --dispatch and --gpu-id
  std::vector<PickedKernel> kernels;         // by index
  bool narrowed = false;                     // whether a flag picked the kernels
};

struct TimeUnit {
  std::string name = "ns";
  double nanoseconds = 1;

  static TimeUnit Of(const Flags& flags);
};

class MetricRun {
 public:
  // The arguments must outlive the run. `suffix` follows the IDs of its tables.
  MetricRun(const GpuGroup& group, const LaunchChoice& choice, const Flags& flags,
            std::string suffix);
  MetricRun(const MetricRun&) = delete;

  const GpuGroup& group;
  const Flags& flags;
  std::vector<const PickedKernel*> kernels;  // those that ran on this model

  MetricCatalogue all;
  MetricCatalogue chosen;

  // Groups: one; one for each of `kernels`; one for each of the group's ranks.
  MetricValues job;
  MetricValues per_kernel;
  MetricValues per_rank{FormulaQuery::Grouping::kRanks};
  // Like `per_kernel`, but with the GPU's mended figures, for the verdict.
  MetricValues judged;

  // Fills the four sets of values above.
  absl::Status Evaluate();
  // Evaluates on launches that `number_shapes` picks and numbers.
  absl::Status EvaluateOn(const NumberShapes& number_shapes, MetricValues& values);
  // Calls `visit` with each rank's index, the rank, and the shape of each launch or kLeftOut.
  absl::Status ForEachRank(
      const std::function<absl::Status(size_t, const Rank&, const std::vector<int32_t>&)>& visit);

  // With the suffix in its ID and, if there is one, the model in its title.
  Table& AddTable(Report& report, std::string_view id, std::string_view title,
                  std::vector<Column> columns) const;
  // "3", or in a bundle "JOB:3".
  Cell RankLabel(size_t index) const;
  bool ShowsCharts() const { return flags.Text("view") != "table"; }

 private:
  std::vector<int32_t> ShapesOf(const Rank& rank) const;
  LaunchSource SourceOf(const NumberShapes& number_shapes);

  const LaunchChoice& choice_;
  std::string suffix_;
  std::map<std::string_view, std::map<LaunchSizes, int32_t>> shape_numbers_;
  RankCache cache_;
};

}  // namespace purlin
