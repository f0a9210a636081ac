#include "analysis/kernels/analyze.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/choice/kernel_choice.h"
#include "analysis/choice/launch_filter.h"
#include "analysis/merge/left_out_files.h"
#include "analysis/merge/spread_scan.h"
#include "analysis/operators/lost_kernel_check.h"
#include "gpu/metrics/definitions.h"

namespace purlin {
namespace {

// The parts of the result that the options ask for.
struct Wanted {
  bool dispatches = false;
  bool system = false;
  bool samples = false;
  bool metrics = false;
  bool by_name = false;  // so that it is an error if the source cannot answer

  explicit Wanted(const AnalyzeOptions& options) {
    if (options.torch.only_list || options.triton.only_list) return;
    dispatches = options.only_dispatches;
    system = options.only_system;
    if (dispatches || system) return;
    by_name = metrics = !options.counters.explain.empty();
    if (metrics) return;
    by_name = !options.counters.blocks.empty();
    dispatches = system = samples = metrics = !by_name;
    for (const std::string& block : options.counters.blocks) {
      const auto is = [&](std::initializer_list<std::string_view> names) {
        return std::ranges::count(names, Lower(block)) > 0;
      };
      if (is({"1", "1.1", "sysinfo"})) {
        system = true;
      } else if (is({"21", "21.1", "pc_sampling"})) {
        samples = true;
      } else if (is({"0", "0.2", "topstats"})) {
        dispatches = true;
      } else if (!is({"0.1"})) {
        metrics = true;
      }
    }
    dispatches |= !options.dispatches.empty() || options.counters.per_kernel;
  }
};

absl::StatusOr<std::optional<OperatorChoice>> ChooseOperators(const AnalyzeOptions& options) {
  std::optional<OperatorChoice> choice;
  for (const OperatorOptions* given : {&options.torch, &options.triton}) {
    if (!given->only_list && !given->filter) continue;
    if (choice) return InvalidArgument("give the operator flags of torch or of triton, not both");
    choice = {.backend = given == &options.torch ? "torch" : "triton"};
    const std::string all = Join(given->globs, ",");
    for (const std::string_view glob : Split(all, ',')) {
      if (!Trim(glob).empty()) choice->globs.emplace_back(Trim(glob) == "all" ? "*" : Trim(glob));
    }
  }
  return choice;
}

struct SourceScan {
  static constexpr std::string_view kName = "analyze";
  struct Part {
    RankKernels kernels;
    int64_t launches = 0;  // kept or not
    GpuFacts gpu;
    LaunchIds ids;
    OperatorTree operators;
    PcSamples samples;
    Skips lost_kernels;
  };

  absl::StatusOr<Part> Reduce(const JobShards& job, const Rank& rank) const {
    Part part = {.kernels = RankKernels::Of(rank, filter),
                 .launches = std::ssize(rank.launches),
                 .ids = LaunchIds::Of(rank, filter)};
    ASSIGN_OR_RETURN(part.gpu,
                     GpuFacts::Of(rank, filter, arch.empty() ? job.arch : arch, corrections));
    if (operators) {
      ASSIGN_OR_RETURN(part.operators, OperatorTree::Of(rank, *operators, job.weight));
    }
    if (wants_samples) {
      ASSIGN_OR_RETURN(part.samples, PcSamples::Of(rank, filter));
    }
    ASSIGN_OR_RETURN(part.lost_kernels, CheckForLostKernels(rank));
    return part;
  }

  LaunchFilter filter;
  std::string arch;
  SystemFields corrections;
  std::optional<OperatorChoice> operators;
  bool wants_samples = false;
};

// What the first scan finds besides the kernels' times. It points into the workload.
struct FirstScan {
  std::vector<GpuGroup> groups;
  PcSamples samples;
};

// Also sets the kernels' times, the filter of launches, the operators and the diagnostics.
absl::StatusOr<FirstScan> ScanOnce(const Workload& workload, const AnalyzeOptions& options,
                                   bool wants_samples, SourceAnalysis& analysis) {
  ASSIGN_OR_RETURN(const std::optional<OperatorChoice> operators, ChooseOperators(options));
  ASSIGN_OR_RETURN(const LaunchFilter filter,
                   LaunchFilter::Parse(options.dispatches, options.gpus));
  ASSIGN_OR_RETURN(const SystemFields corrections,
                   ParseSpecsCorrections(options.specs_corrections));
  analysis.choice.filter = filter;
  if (operators) analysis.operators.emplace();

  KernelTotals totals({.filter = filter});
  PcSamples samples;
  GpuGroups groups;
  LaunchIds ids;
  const SourceScan scan = {filter, options.arch, corrections, operators, wants_samples};
  const auto merge = [&](const ScanPiece& piece, SourceScan::Part part) {
    const JobShards& job = *piece.job;
    totals.Add(job, part.kernels);
    for (const pb::Skip& skip : part.lost_kernels) analysis.diagnostics.Add(job, skip);
    groups.Add({&job, &piece.ranks.front(), part.launches}, std::move(part.gpu),
               part.kernels.counters);
    ids.Merge(part.ids);
    if (operators) analysis.operators->Merge(part.operators);
    samples.Merge(part.samples);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(SpreadScan(workload, &analysis.diagnostics, scan, merge));
  ASSIGN_OR_RETURN(analysis.top, std::move(totals).Finish(workload));
  RETURN_IF_ERROR(ids.Check(filter, !analysis.top.kernels.empty()));
  for (const int64_t gpu : filter.gpus()) {
    if (ids.gpus.contains(gpu)) continue;
    analysis.diagnostics.AddWarning(StrCat("--gpu-id ", gpu, " names no GPU that ran a kernel"));
  }
  if (operators) {
    RETURN_IF_ERROR(
        WithLeftOutFiles(analysis.operators->CheckNotEmpty(*operators), analysis.diagnostics));
  }
  if (operators && analysis.operators->too_deep()) {
    analysis.other_warnings.push_back(
        StrCat("operators nest more than ", OperatorTree::kMaxDepth,
               " deep; deeper ones count in their ancestor at that depth"));
  }
  return FirstScan{std::move(groups).Finish(workload), std::move(samples)};
}

// Those that the options pick and, with an operator filter, that its operators launch.
absl::Status ChooseKernels(const AnalyzeOptions& options, SourceAnalysis& analysis) {
  const std::vector<KernelTimes>& kernels = analysis.top.kernels;
  std::vector<std::string> names(kernels.size());
  std::ranges::transform(kernels, names.begin(), &KernelTimes::name);
  ASSIGN_OR_RETURN(
      const std::vector<bool> picked,
      PickKernels(options.kernels, options.kernel_names, names, analysis.other_warnings));
  const bool by_operator = options.torch.filter || options.triton.filter;
  const auto launched = by_operator ? analysis.operators->Kernels() : std::set<std::string>();
  analysis.choice.narrowed =
      by_operator || !options.kernels.empty() || !options.kernel_names.empty();
  for (size_t i = 0; i < picked.size(); ++i) {
    if (!picked[i] || (by_operator && !launched.contains(names[i]))) continue;
    analysis.choice.kernels.push_back({static_cast<int64_t>(i), names[i], kernels[i].percent});
    analysis.choice.launches += kernels[i].count;
  }
  if (!analysis.choice.kernels.empty()) return absl::OkStatus();
  return NotFound("the chosen operators launch none of the kernels that the other filters keep");
}

// The records are made after the analysis has returned, so they must not report progress.
RecordStream<DispatchRecord> StreamDispatches(std::shared_ptr<const Workload> workload,
                                              LaunchFilter filter) {
  return [workload = std::move(workload), filter = std::move(filter)](const auto& take) {
    return ForEachRank(*workload, [&](const JobShards& job, const Rank& rank) {
      const bool timed = rank.timing != Rank::Timing::kNone;
      return std::ranges::all_of(rank.launches, [&](const Launch& launch) {
        const Shape& shape = rank.ShapeOf(launch);
        return !filter.Keeps(rank, launch) ||
               take({job.name, rank.number, launch.id, rank.KernelOf(launch),
                     rank.SiteOf(launch).gpu, timed ? launch.start : kNullInt,
                     timed ? launch.duration : kNullInt, shape.grid, shape.workgroup});
      });
    });
  };
}

// Why a group of ranks has no metrics, or nothing if it has.
std::string WhyNoMetrics(const GpuGroup& group) {
  if (group.counters.all().empty()) {
    return "no hardware counters were recorded: they need rocprof-compute profile or rocprofv3 "
           "--pmc";
  }
  if (group.gpu.arch.empty()) {
    return "the counters come with no sysinfo.csv or agent info, so name the GPU with --arch";
  }
  if (std::ranges::count(MetricArchitectures(), MetricFamily(group.gpu.arch)) > 0) return "";
  return StrCat("metrics are defined for ", Join(MetricArchitectures(), ", "), ", and not for ",
                group.gpu.arch);
}

absl::Status MeasureModels(const std::vector<GpuGroup>& all, const CounterOptions& options,
                           bool by_name, SourceAnalysis& analysis) {
  std::vector<const GpuGroup*> groups;
  std::string reason;
  for (const GpuGroup& group : all) {
    const auto ran_here = [&](const PickedKernel& kernel) {
      return group.shapes.contains(kernel.name);
    };
    if (std::ranges::none_of(analysis.choice.kernels, ran_here)) continue;
    const std::string why = WhyNoMetrics(group);
    if (why.empty()) groups.push_back(&group);
    if (why.empty() || (group.counters.all().empty() && !reason.empty())) continue;
    reason = why;
    if (group.counters.all().empty()) continue;
    const std::string& job = group.ranks.front().job->name;
    analysis.metric_gaps.push_back(StrCat("no metrics for ",
                                          Counted(std::ssize(group.ranks), "rank"),
                                          job.empty() ? "" : ", first in ", job, ": ", why));
  }
  if (groups.empty() && by_name) {
    const std::vector<std::string> warnings = analysis.Warnings();
    return FailedPrecondition("there are no metrics: %s%s%s", reason, warnings.empty() ? "" : "; ",
                              ListSome(warnings, 3));
  }
  // Beside the metrics of other ranks, these could be taken to be included.
  if (!groups.empty())
    std::ranges::copy(analysis.metric_gaps, std::back_inserter(analysis.other_warnings));

  std::set<std::string> models;
  for (const GpuGroup* group : groups) {
    ASSIGN_OR_RETURN(const auto metrics, MeasureCounterMetrics(*group, analysis.choice, options));
    if (groups.size() > 1) metrics->model = group->gpu.name;
    // Partitions of one model differ in size alone.
    while (!models.insert(metrics->model).second)
      StrAppend(&metrics->model, "-", group->gpu.Figure("cu_per_gpu"), "CU");
    std::ranges::copy(metrics->warnings, std::back_inserter(analysis.other_warnings));
    analysis.metrics.push_back(metrics);
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> SourceAnalysis::Warnings() const {
  std::vector<std::string> all = diagnostics.Warnings();
  all.insert(all.end(), other_warnings.begin(), other_warnings.end());
  return all;
}

// The kernels' totals would not do, since a bundle's weights scale them and untimed ranks add
// nothing to them.
SourceAnalysis::MeanLaunch SourceAnalysis::MeanOfChosen() const {
  MeanLaunch mean;
  for (const PickedKernel& picked : choice.kernels) {
    const KernelTimes& kernel = top.kernels[picked.index];
    if (std::isnan(kernel.mean)) continue;
    mean.ns += kernel.mean * static_cast<double>(kernel.count);
    mean.launches += kernel.count;
  }
  if (mean.launches > 0) mean.ns /= static_cast<double>(mean.launches);
  return mean;
}

absl::StatusOr<SourceAnalysis> AnalyzeSource(Workload source, const AnalyzeOptions& options) {
  const auto workload = std::make_shared<const Workload>(std::move(source));
  const Wanted wanted(options);
  SourceAnalysis analysis = {.system_wanted = wanted.system};
  ASSIGN_OR_RETURN(const FirstScan scan, ScanOnce(*workload, options, wanted.samples, analysis));
  RETURN_IF_ERROR(ChooseKernels(options, analysis));
  analysis.is_bundle = !workload->jobs.front().name.empty();
  for (const JobShards& job : workload->jobs) analysis.has_several_ranks |= job.ranks.size() > 1;
  for (const GpuGroup& group : scan.groups) {
    analysis.gpus.push_back(group.gpu);
    analysis.has_counters |= !group.counters.all().empty();
  }

  if (wanted.dispatches) analysis.dispatches = StreamDispatches(workload, analysis.choice.filter);
  if (options.histogram) {
    ASSIGN_OR_RETURN(analysis.histogram,
                     MeasureDurations(*workload, analysis.top, analysis.choice));
  }
  if (wanted.metrics)
    RETURN_IF_ERROR(MeasureModels(scan.groups, options.counters, wanted.by_name, analysis));
  if (wanted.samples && (scan.samples.sampled() || wanted.by_name)) {
    if (!scan.samples.sampled() && !wanted.metrics) {
      return FailedPrecondition(
          "the source holds no PC samples: they need rocprof-compute profile --pc-sampling");
    }
    std::set<std::string> names;
    for (const PickedKernel& kernel : analysis.choice.kernels) names.insert(kernel.name);
    analysis.samples =
        scan.samples.Select(analysis.choice.narrowed ? &names : nullptr, options.sample_order);
  }
  return analysis;
}

}  // namespace purlin
