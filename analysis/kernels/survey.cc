#include "analysis/kernels/survey.h"

#include <algorithm>
#include <memory>

#include "analysis/kernels/launch_filter.h"
#include "analysis/metrics/gpu_groups.h"
#include "analysis/operators/lost_kernel_check.h"

namespace purlin {
namespace {

// What there is to filter by, for the message when a filter misses.
struct Identifiers {
  int64_t lowest = INT64_MAX;
  int64_t highest = INT64_MIN;
  std::set<int64_t> named;  // the dispatches that were asked for one by one, and exist
  std::set<int64_t> gpus;

  static Identifiers Of(const Rank& rank, const LaunchFilter& filter) {
    Identifiers found;
    if (filter.KeepsAll()) return found;
    for (const Launch& launch : rank.launches) {
      found.lowest = std::min(found.lowest, launch.id);
      found.highest = std::max(found.highest, launch.id);
      if (filter.ids().contains(launch.id)) found.named.insert(launch.id);
      if (launch.gpu != kNullInt) found.gpus.insert(launch.gpu);
    }
    return found;
  }

  void Merge(Identifiers& other) {
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
    named.merge(other.named);
    gpus.merge(other.gpus);
  }

  absl::Status Check(const LaunchFilter& filter, bool any_kept) const {
    if (lowest > highest) {
      return any_kept ? absl::OkStatus()
                      : FailedPrecondition("the source holds no kernel launches");
    }
    const std::string known = StrCat(
        "table 0.2 has dispatch IDs from ", lowest, " to ", highest, ", and ",
        gpus.empty() ? "no GPU IDs"
                     : "the GPU IDs " + ListRanges(std::vector<int64_t>(gpus.begin(), gpus.end())));
    for (const int64_t id : filter.ids()) {
      if (!named.contains(id)) return NotFound("--dispatch %d names no launch; %s", id, known);
    }
    return any_kept ? absl::OkStatus()
                    : NotFound("--dispatch and --gpu-id leave no launch; %s", known);
  }
};

struct RankPart {
  GpuGroup group;
  Identifiers identifiers;
  OperatorTree operators;
  PcSamples samples;
  Skips lost_kernels;
};

}  // namespace

std::vector<std::string> Survey::KernelNames() const {
  std::vector<std::string> names;
  names.reserve(top.kernels.size());
  for (const KernelTimes& kernel : top.kernels) names.push_back(kernel.name);
  return names;
}

absl::StatusOr<Survey> SurveyWorkload(const Workload& workload, const Flags& flags,
                                      const std::optional<OperatorChoice>& operators,
                                      bool wants_samples, Diagnostics& diagnostics) {
  ASSIGN_OR_RETURN(const LaunchFilter filter, LaunchFilter::Parse(flags));
  ASSIGN_OR_RETURN(const NamedTexts corrections,
                   ParseSpecsCorrections(flags.Texts("specs-correction")));
  const std::string arch = flags.Text("arch");
  Survey survey = {.keeps = [filter](const Launch& launch) { return filter.Keeps(launch); }};
  GpuGroups groups;
  Identifiers identifiers;
  const auto reduce = [&](const JobShards& job, const Rank& rank) -> absl::StatusOr<MergeStep> {
    auto part = std::make_shared<RankPart>();
    ASSIGN_OR_RETURN(part->group, GroupOfRank(job, rank, survey.keeps, arch, corrections));
    part->identifiers = Identifiers::Of(rank, filter);
    if (operators) {
      ASSIGN_OR_RETURN(part->operators, OperatorTree::Of(rank, *operators, job.weight));
    }
    if (wants_samples) {
      ASSIGN_OR_RETURN(part->samples, PcSamples::Of(rank, filter));
    }
    ASSIGN_OR_RETURN(part->lost_kernels, CheckForLostKernels(rank));
    return [&, part] {
      for (const pb::Skip& skip : part->lost_kernels) diagnostics.Add(job, skip);
      groups.Add(std::move(part->group));
      identifiers.Merge(part->identifiers);
      survey.operators.Merge(part->operators);
      survey.samples.Merge(part->samples);
      return absl::OkStatus();
    };
  };
  ASSIGN_OR_RETURN(survey.top, FindTopKernels(workload,
                                              {.keeps = filter.KeepsAll() ? nullptr : survey.keeps,
                                               .also = reduce},
                                              diagnostics));
  RETURN_IF_ERROR(identifiers.Check(filter, !survey.top.kernels.empty()));
  for (const int64_t gpu : filter.gpus()) {
    if (identifiers.gpus.contains(gpu)) continue;
    diagnostics.AddWarning(StrCat("--gpu-id ", gpu, " names no GPU that ran a kernel"));
  }
  if (operators) RETURN_IF_ERROR(survey.operators.CheckNotEmpty(*operators));
  survey.groups = std::move(groups).Finish();
  return survey;
}

}  // namespace purlin
