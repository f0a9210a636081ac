#include "analysis/trace/trace_merger.h"

#include <algorithm>
#include <utility>

#include "base/parallel.h"
#include "base/strings.h"

namespace purlin {
namespace {

// Graphs that hold less of the time than this are not worth a second recording. By judgement.
constexpr double kMinGraphShare = 0.05;

ShapeCoverage CoverageOf(const LaunchTotals& totals) {
  const auto& coverage = totals.coverage;
  const double with_shapes = coverage[kModelled].total + coverage[kShapesOnly].total;
  const double with_operator = with_shapes + coverage[kNoShapes].total;
  const double all = with_operator + coverage[kNoOperator].total;
  ShapeCoverage result = {.operator_percent = all > 0 ? 100 * with_operator / all : 0,
                          .shape_percent = 100 * with_shapes / all,
                          .model_percent = 100 * coverage[kModelled].total / all,
                          .no_operator_percent = 100 * coverage[kNoOperator].total / all};
  const auto replays = [&](const auto& entry) {
    return Contains(entry.first, "GraphLaunch") && entry.second.total > kMinGraphShare * all;
  };
  if (std::ranges::any_of(totals.operators, replays)) {
    result.gap = ShapeCoverage::Gap::kGraphReplays;
  } else if (coverage[kNoShapes].total > all / 2 && with_shapes == 0) {
    result.gap = ShapeCoverage::Gap::kNotRecorded;
  }
  return result;
}

absl::Status NoKernelTimes(const Workload& workload, const Diagnostics& diagnostics) {
  std::vector<std::string> files;
  for (const JobShards& job : workload.jobs) {
    for (const RankShards& rank : job.ranks) {
      for (const ShardRef& shard : rank.shards) files.push_back(shard.path);
    }
  }
  const std::vector<std::string> causes = diagnostics.Warnings();
  return FailedPrecondition("no kernel times in %s; %s", ListSome(files, 3),
                            causes.empty() ? "record a kernel trace" : ListSome(causes, 3));
}

}  // namespace

absl::StatusOr<RankTrace> RankTrace::Of(const JobShards& job, const Rank& rank,
                                        const TraceOptions& options) {
  ASSIGN_OR_RETURN(const Activity activity, Activity::Of(rank));
  RankOperators operators;
  const auto find_operators = [&] {
    operators = RankOperators::Of(job, rank, activity, options.profile);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(RankTrace part, WithoutOperators(job, rank, activity, options, find_operators));
  part.operators = std::move(operators);
  return part;
}

absl::StatusOr<RankTrace> RankTrace::WithoutOperators(const JobShards& job, const Rank& rank,
                                                      const Activity& activity,
                                                      const TraceOptions& options,
                                                      const std::function<absl::Status()>& beside) {
  RankTrace part{.skips = activity.skips};
  const auto reduce = [&]() -> absl::Status {
    const bool include_unlinked = options.profile.include_unlinked;
    part.calls = SpanTree::OfOperators(activity, include_unlinked);
    part.ranges = RangeTotals::Of(activity, include_unlinked);
    part.steps = StepsOfRank::Of(activity, options.step_ranges);
    if (!options.skip_collectives) part.collectives = RankCollectives::Of(job, rank, activity);
    part.modules = SpanTree::OfModules(activity, include_unlinked);
    part.call_stacks = CallStackTotals::Of(activity, include_unlinked);
    part.idle = IdleCauses::Of(activity, include_unlinked);
    ASSIGN_OR_RETURN(part.memory, MemoryPeaksOf(job, rank));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ParallelFor(2, [&](size_t half) { return half == 0 ? beside() : reduce(); }));
  return part;
}

absl::Status TraceMerger::Add(const JobShards& job, RankTrace part) {
  for (const pb::Skip& skip : part.skips) trace_.diagnostics.Add(job, skip);
  calls_.Merge(part.calls, job.weight);
  ranges_.Merge(part.ranges, job.weight);
  modules_.Merge(part.modules, job.weight);
  call_stacks_.Merge(part.call_stacks, job.weight);
  trace_.idle.Merge(part.idle, job.weight);
  trace_.memory.insert(trace_.memory.end(), part.memory.begin(), part.memory.end());
  steps_.Add(job.name, part.operators.time.rank, part.steps);
  for (const RankCollectives& member : part.collectives) RETURN_IF_ERROR(matcher_.Add(member));
  return profiler_.Add(std::move(part.operators));
}

absl::StatusOr<TraceAnalysis> TraceMerger::Finish(const Workload& workload,
                                                  const TraceOptions& options) && {
  ASSIGN_OR_RETURN(trace_.profile, std::move(profiler_).Finish());
  if (trace_.profile.timeline.busy_ns() == 0) return NoKernelTimes(workload, trace_.diagnostics);
  trace_.coverage = CoverageOf(trace_.profile.totals);
  trace_.shapes = RateShapes(trace_.profile, !options.skip_simulation);
  trace_.steps = std::move(steps_).Finish();
  trace_.operator_tree = calls_.Flatten();
  trace_.range_tree = ranges_.tree().Flatten();
  trace_.module_tree = modules_.Flatten();
  trace_.call_stacks = std::move(call_stacks_).Finish();
  trace_.range_kernels = ranges_.Kernels();
  ASSIGN_OR_RETURN(MatchedCollectives matched, std::move(matcher_).Finish());
  ASSIGN_OR_RETURN(trace_.collectives, SummarizeCollectives(std::move(matched)));
  if (!options.skip_simulation) {
    LinkComparer links(options.profile.device);
    for (const RankTime& rank : trace_.profile.ranks)
      links.Add(rank.job, rank.rank, rank.host, rank.gpu_doubt.empty() ? rank.gpu : "");
    trace_.collectives.links = links.Compare(*trace_.collectives.matched);
  }
  return std::move(trace_);
}

}  // namespace purlin
