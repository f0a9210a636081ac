#include "analysis/diagnose/diagnosis.h"

#include <memory>
#include <utility>

#include "analysis/diagnose/job_diagnoser.h"
#include "analysis/merge/spread_scan.h"
#include "analysis/trace/shape_efficiency.h"

namespace purlin {
namespace {

struct DiagnosisScan {
  static constexpr std::string_view kName = "diagnose";
  struct Part {
    RankOperators operators;
    DiagnosedRank diagnosed;
    Skips skips;
  };

  absl::StatusOr<Part> Reduce(const JobShards& job, const Rank& rank) const {
    RETURN_IF_ERROR(counted.Covers(rank));
    ASSIGN_OR_RETURN(const Activity activity, Activity::Of(rank));
    ASSIGN_OR_RETURN(
        DiagnosisBasis basis,
        DiagnosisBasis::Of(job, rank, activity, {.device = options.device}, options.step_ranges));
    ASSIGN_OR_RETURN(DiagnosedRank part,
                     DiagnosedRank::Of(job, rank, activity, basis, options, &counted));
    return Part{std::move(basis.operators), std::move(part), activity.skips};
  }

  DiagnosisOptions options;
  CountedKernels counted;
};

struct OpenJob {
  OpenJob(const JobShards& shards, const DiagnosisOptions& options)
      : job(shards), diagnoser(shards, options) {}

  const JobShards& job;
  JobDiagnoser diagnoser;
  OperatorProfiler profiler;
};

absl::StatusOr<std::vector<Diagnosis>> DiagnoseWith(const Workload& workload,
                                                    const DiagnosisScan& scan,
                                                    Diagnostics& diagnostics) {
  std::vector<Diagnosis> jobs;
  std::unique_ptr<OpenJob> open;
  const auto finish = [&]() -> absl::Status {
    if (open == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(const OperatorProfile profile, std::move(open->profiler).Finish());
    ASSIGN_OR_RETURN(
        Diagnosis found,
        std::move(open->diagnoser).Finish(RateShapes(profile, /*simulate=*/true), diagnostics));
    jobs.push_back(std::move(found));
    return absl::OkStatus();
  };
  const auto merge = [&](const ScanPiece& piece, DiagnosisScan::Part part) -> absl::Status {
    for (const pb::Skip& skip : part.skips) diagnostics.Add(*piece.job, skip);
    if (open == nullptr || &open->job != piece.job) {
      RETURN_IF_ERROR(finish());
      open = std::make_unique<OpenJob>(*piece.job, scan.options);
    }
    RETURN_IF_ERROR(open->diagnoser.Add(std::move(part.diagnosed)));
    return open->profiler.Add(std::move(part.operators));
  };
  RETURN_IF_ERROR(SpreadScan(workload, &diagnostics, scan, merge));
  RETURN_IF_ERROR(finish());
  if (jobs.empty()) return FailedPrecondition("the source has no ranks");
  return jobs;
}

}  // namespace

absl::StatusOr<std::vector<Diagnosis>> Diagnose(const Workload& workload,
                                                const DiagnosisOptions& options,
                                                Diagnostics& diagnostics) {
  const Diagnostics before = diagnostics;
  return CountedKernels::With(workload, options, [&](const CountedKernels& counted) {
    diagnostics = before;
    return DiagnoseWith(workload, {options, counted}, diagnostics);
  });
}

}  // namespace purlin
