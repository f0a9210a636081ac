// Kernel statistics and counter metrics of one source.
//
//   ASSIGN_OR_RETURN(const SourceAnalysis analysis, AnalyzeSource(workload, {.kernels =
//   {"gemm"}})); analysis.top.kernels.front().percent; analysis.metrics.front()->verdict;
//
// A first scan of the ranks finds the kernels and their times, the GPU models, the operators and
// the PC samples. The kernels are then chosen, and a second scan for each model evaluates its
// metrics.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/kernels/duration_histogram.h"
#include "analysis/kernels/operator_tree.h"
#include "analysis/kernels/pc_samples.h"
#include "analysis/kernels/top_kernels.h"
#include "analysis/metrics/counter_metrics.h"
#include "base/record_stream.h"
#include "shard/workload.h"

namespace purlin {

// For the operators of one framework. Those of PyTorch and of Triton cannot both be asked for.
struct OperatorOptions {
  bool only_list = false;
  bool filter = false;             // keeps only the kernels that the chosen operators launch
  std::vector<std::string> globs;  // with commas between them; none or "all" chooses all
};

struct AnalyzeOptions {
  // kernel_choice.h says how the first two are written, and launch_filter.h the next two.
  std::vector<std::string> kernels;
  std::vector<std::string> kernel_names;
  std::vector<std::string> dispatches;
  std::vector<std::string> gpus;
  OperatorOptions torch;
  OperatorOptions triton;
  // Both are described in gpu_profile.h.
  std::string arch;
  std::vector<std::string> specs_corrections;

  // With either of these two, there are no metrics and no samples.
  bool only_dispatches = false;
  bool only_system = false;
  bool histogram = false;
  PcSamples::Order sample_order = PcSamples::Order::kByCount;
  // Its blocks 0, 1 and 21 stand for the dispatches, the system and the samples.
  CounterOptions counters;
};

// The names last only while the stream hands the record over. What is not known is kNullInt.
struct DispatchRecord {
  std::string_view job;  // empty unless the source is a bundle
  int64_t rank;
  int64_t id;
  std::string_view kernel;
  int64_t gpu;
  int64_t start_ns;
  int64_t duration_ns;
  int64_t grid_size;
  int64_t workgroup_size;
};

// A part that the options do not ask for is empty.
struct SourceAnalysis {
  Diagnostics diagnostics;
  std::vector<std::string> other_warnings;
  bool is_bundle = false;
  bool has_several_ranks = false;  // in some job
  bool has_counters = false;

  TopKernels top;  // never empty
  LaunchChoice choice;
  RecordStream<DispatchRecord> dispatches;  // top.launches of them, rank by rank
  std::optional<DurationHistogram> histogram;
  std::vector<GpuProfile> gpus;  // one for each model, and never none
  bool system_wanted = false;
  std::optional<OperatorTree> operators;
  std::vector<std::shared_ptr<const CounterMetrics>> metrics;  // for each model that has some
  std::vector<std::string> metric_gaps;  // why ranks that have counters have no metrics
  std::optional<PcSamples::Profile> samples;

  // Those of `diagnostics`, and then the others.
  std::vector<std::string> Warnings() const;

  // The timed launches of the chosen kernels, and their mean duration or 0.
  struct MeanLaunch {
    int64_t launches = 0;
    double ns = 0;
  };
  MeanLaunch MeanOfChosen() const;
};

// It is an error if a filter names what is not there, or a block is named that the source lacks.
absl::StatusOr<SourceAnalysis> AnalyzeSource(Workload source, const AnalyzeOptions& options);

}  // namespace purlin
