// Diagnose (diagnosis.h) in two halves, for an analysis that already reads each rank's Activity.
//
//   // On any thread:
//   ASSIGN_OR_RETURN(auto basis, DiagnosisBasis::Of(job, rank, activity, {}, {}));
//   ASSIGN_OR_RETURN(auto part, DiagnosedRank::Of(job, rank, activity, basis, {}, &counted));
//   // In order of rank:
//   RETURN_IF_ERROR(diagnoser.Add(std::move(part)));
//   RETURN_IF_ERROR(profiler.Add(std::move(basis.operators)));
//   // At last:
//   std::move(diagnoser).Finish(RateShapes(profile, /*simulate=*/true), diagnostics);
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "analysis/collectives/link_comparison.h"
#include "analysis/diagnose/diagnosis.h"
#include "analysis/diagnose/known_rates.h"
#include "analysis/replay/graph_outline.h"
#include "analysis/replay/job_replay.h"
#include "analysis/replay/stepped_ranks.h"

namespace purlin {

// Its two parts are found side by side, since a single trace would leave the other cores idle.
struct DiagnosisBasis {
  static absl::StatusOr<DiagnosisBasis> Of(const JobShards& job, const Rank& rank,
                                           const Activity& activity, const ProfileOptions& profile,
                                           std::span<const std::string> step_ranges);

  RankOperators operators;
  GraphOutline outline;
};

// It does not point into the rank.
struct DiagnosedRank {
  // Without `counted`, counters play no part.
  static absl::StatusOr<DiagnosedRank> Of(const JobShards& job, const Rank& rank,
                                          const Activity& activity, const DiagnosisBasis& basis,
                                          const DiagnosisOptions& options,
                                          const CountedKernels* counted);

  int number = 0;
  std::string host;
  std::string gpu;  // empty if it is unknown or in doubt
  int world_size = 0;
  bool has_roofline = false;
  bool under_counters = false;
  std::vector<RankCollectives> collectives;
  RankGraph graph;
  std::map<double, double> flops_by_peak;  // of one step, by TFLOP/s; 0 stands for no known peak
  std::vector<DiagnosedRank> phases;       // the same for each phase of a server
};

class JobDiagnoser {
 public:
  explicit JobDiagnoser(const JobShards& job, const DiagnosisOptions& options = {})
      : name_(job.name),
        world_size_(job.expected_ranks),
        shape_gains_(options.shape_gains),
        links_(options.device) {}

  absl::Status Add(DiagnosedRank part);
  // No rank so far has times.
  bool empty() const { return steps_.empty(); }
  // `shapes` are those of the job's ranks. FailedPrecondition if it is empty.
  absl::StatusOr<Diagnosis> Finish(const ShapeEfficiencies& shapes, Diagnostics& diagnostics) &&;

 private:
  JobDiagnoser() = default;

  void ForgetRanks();
  absl::Status DiagnosePhases(const KnownRates& rates, Diagnosis& job);
  absl::StatusOr<Diagnosis> Conclude(const KnownRates& rates);

  std::string name_;
  int world_size_ = 0;
  bool shape_gains_ = false;
  LinkComparer links_;
  SteppedRanks stepped_;
  JobReplay replay_;
  SourceGaps gaps_;
  bool has_roofline_ = false;
  std::vector<int64_t> steps_;  // of each rank
  std::map<double, double> flops_by_peak_;
  ServingLoad load_;  // with the ranks' means added up
  std::map<ServingPhase, std::unique_ptr<JobDiagnoser>> phases_;
};

}  // namespace purlin
