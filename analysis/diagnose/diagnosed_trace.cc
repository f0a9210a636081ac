#include "analysis/diagnose/diagnosed_trace.h"

#include <memory>
#include <optional>
#include <utility>

#include "analysis/diagnose/job_diagnoser.h"

namespace purlin {

absl::StatusOr<DiagnosedTrace> DiagnoseTrace(const Workload& workload, const TraceOptions& options,
                                             bool phases) {
  const DiagnosisOptions wanted{.step_ranges = options.step_ranges,
                                .device = options.profile.device,
                                .shape_gains = true,
                                .phases = phases};
  // The shapes of a bundle's analysis are of all its jobs together, so each job needs its own.
  const bool bundle = workload.jobs.size() > 1;
  DiagnosedTrace result;
  CountedKernels counted(workload, wanted);
  const JobShards* open = nullptr;
  std::optional<JobDiagnoser> diagnoser;
  std::optional<OperatorProfiler> profiler;
  const auto finish = [&]() -> absl::Status {
    if (!diagnoser || diagnoser->empty()) return absl::OkStatus();
    ShapeEfficiencies own;
    if (bundle) {
      ASSIGN_OR_RETURN(const OperatorProfile profile, std::move(*profiler).Finish());
      own = RateShapes(profile, /*simulate=*/true);
    }
    Diagnostics repeated;
    ASSIGN_OR_RETURN(Diagnosis found,
                     std::move(*diagnoser).Finish(bundle ? own : result.trace.shapes, repeated));
    result.jobs.push_back(std::move(found));
    return absl::OkStatus();
  };
  const auto observe = [&](const JobShards& job, const Rank& rank, const Activity& activity,
                           const RankOperators& operators) -> absl::StatusOr<MergeStep> {
    ASSIGN_OR_RETURN(DiagnosedRank reduced,
                     DiagnosedRank::Of(job, rank, activity, operators, wanted, &counted));
    auto part = std::make_shared<std::pair<DiagnosedRank, RankOperators>>(
        std::move(reduced), bundle ? operators : RankOperators());
    return [&, part, of_job = &job]() -> absl::Status {
      if (std::exchange(open, of_job) != of_job) {
        RETURN_IF_ERROR(finish());
        diagnoser.emplace(*open, wanted);
        profiler.emplace();
      }
      if (bundle) RETURN_IF_ERROR(profiler->Add(std::move(part->second)));
      return diagnoser->Add(std::move(part->first));
    };
  };
  ASSIGN_OR_RETURN(result.trace, AnalyzeTrace(workload, options, observe));
  RETURN_IF_ERROR(finish());
  return result;
}

}  // namespace purlin
