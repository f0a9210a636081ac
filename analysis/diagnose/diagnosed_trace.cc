#include "analysis/diagnose/diagnosed_trace.h"

#include <memory>
#include <optional>
#include <utility>

#include "analysis/diagnose/job_diagnoser.h"
#include "analysis/merge/spread_scan.h"
#include "analysis/trace/trace_merger.h"

namespace purlin {

namespace {

struct DiagnosedTraceScan {
  static constexpr std::string_view kName = "diagnosed trace";
  struct Part {
    RankTrace trace;
    DiagnosedRank diagnosed;
  };

  absl::StatusOr<Part> Reduce(const JobShards& job, const Rank& rank) const {
    RETURN_IF_ERROR(counted.Covers(rank));
    ASSIGN_OR_RETURN(const Activity activity, Activity::Of(rank));
    ASSIGN_OR_RETURN(DiagnosisBasis basis,
                     DiagnosisBasis::Of(job, rank, activity, trace.profile, diagnosis.step_ranges));
    Part part;
    const auto diagnose = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(part.diagnosed,
                       DiagnosedRank::Of(job, rank, activity, basis, diagnosis, &counted));
      return absl::OkStatus();
    };
    ASSIGN_OR_RETURN(part.trace, RankTrace::WithoutOperators(job, rank, activity, trace, diagnose));
    part.trace.operators = std::move(basis.operators);
    return part;
  }

  TraceOptions trace;
  DiagnosisOptions diagnosis;
  CountedKernels counted;
};

absl::StatusOr<DiagnosedTrace> DiagnoseTraceWith(const Workload& workload,
                                                 const DiagnosedTraceScan& scan) {
  // The shapes of a bundle's analysis are of all its jobs together, so each job needs its own.
  const bool bundle = workload.jobs.size() > 1;
  DiagnosedTrace result;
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
  TraceMerger merger;
  const auto merge = [&](const ScanPiece& piece, DiagnosedTraceScan::Part part) -> absl::Status {
    if (std::exchange(open, piece.job) != piece.job) {
      RETURN_IF_ERROR(finish());
      diagnoser.emplace(*open, scan.diagnosis);
      profiler.emplace();
    }
    if (bundle) RETURN_IF_ERROR(profiler->Add(part.trace.operators));
    RETURN_IF_ERROR(diagnoser->Add(std::move(part.diagnosed)));
    return merger.Add(*piece.job, std::move(part.trace));
  };
  RETURN_IF_ERROR(SpreadScan(workload, &merger.diagnostics(), scan, merge));
  ASSIGN_OR_RETURN(result.trace, std::move(merger).Finish(workload, scan.trace));
  RETURN_IF_ERROR(finish());
  return result;
}

}  // namespace

absl::StatusOr<DiagnosedTrace> DiagnoseTrace(const Workload& workload, const TraceOptions& options,
                                             bool phases) {
  const DiagnosisOptions wanted{.step_ranges = options.step_ranges,
                                .device = options.profile.device,
                                .shape_gains = true,
                                .phases = phases};
  return CountedKernels::With(workload, wanted, [&](const CountedKernels& counted) {
    return DiagnoseTraceWith(workload, {options, wanted, counted});
  });
}

}  // namespace purlin
