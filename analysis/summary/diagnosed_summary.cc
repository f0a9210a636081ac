#include "analysis/summary/diagnosed_summary.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "analysis/merge/spread_scan.h"
#include "analysis/summary/job_joiner.h"

namespace purlin {
namespace {

struct JobBeingJoined {
  JobBeingJoined(const JobShards& job, bool diagnoses, Progress* progress)
      : joiner(job, diagnoses, progress), cutter(joiner) {}

  JobJoiner joiner;
  RangeCutter cutter;
};

struct SummaryScan {
  static constexpr std::string_view kName = "summary";
  using Part = FoldedRank;

  absl::StatusOr<Part> Reduce(const JobShards& job, const Rank& rank) const {
    return FoldedRank::Of(OutlineOf(job), rank, diagnoses);
  }

  bool diagnoses = false;
};

// One scan for all jobs, so that a bundle of single ranks uses every core too.
absl::StatusOr<pb::SourceSummary> SummarizeJobs(const Workload& workload, bool diagnoses) {
  pb::SourceSummary source;
  for (const std::string& warning : workload.warnings) source.add_warnings(warning);
  for (const JobShards& shards : workload.jobs) {
    pb::SourceSummary::Job& job = *source.add_jobs();
    job.set_name(shards.name);
    job.set_weight(shards.weight);
    job.set_arch(shards.arch);
    job.set_windowed(shards.windowed);
    job.set_one_rank_chosen(shards.one_rank_chosen);
  }

  int next_job = 0;
  std::optional<JobBeingJoined> open;
  const auto next = [&]() -> JobBeingJoined& {
    // The bar of a bundle goes on counting ranks while one of its jobs is diagnosed.
    Progress* const progress = next_job + 1 == source.jobs_size() ? workload.progress : nullptr;
    return open ? *open : open.emplace(workload.jobs[next_job], diagnoses, progress);
  };
  const auto finish_jobs_before = [&](int job) -> absl::Status {
    for (; next_job < job; ++next_job, open.reset()) {
      RETURN_IF_ERROR(next().cutter.EndRange());
      ASSIGN_OR_RETURN(*source.mutable_jobs(next_job)->mutable_summary(),
                       std::move(next().joiner).Finish());
    }
    return absl::OkStatus();
  };
  const auto merge = [&](const ScanPiece& piece, FoldedRank rank) -> absl::Status {
    RETURN_IF_ERROR(finish_jobs_before(static_cast<int>(piece.job_index)));
    return next().cutter.Add(std::move(rank));
  };
  RETURN_IF_ERROR(SpreadScan(workload, nullptr, SummaryScan{diagnoses}, merge));
  RETURN_IF_ERROR(finish_jobs_before(source.jobs_size()));
  return source;
}

}  // namespace

bool IsWorthReplaying(const pb::Summary& summary) {
  const auto has_dependencies = [](const pb::RankRow& rank) {
    return rank.has_host_events() || rank.waits().collectives() > 0;
  };
  return std::ranges::count(summary.ranks(), pb::RankRow::UNDER_COUNTERS, &pb::RankRow::timing) ==
             0 &&
         std::ranges::any_of(summary.ranks(), has_dependencies);
}

absl::StatusOr<pb::SourceSummary> SummarizeWorkload(const Workload& workload) {
  return SummarizeJobs(workload, /*diagnoses=*/false);
}

absl::StatusOr<pb::SourceSummary> SummarizeAndDiagnose(const Workload& workload) {
  return SummarizeJobs(workload, /*diagnoses=*/true);
}

}  // namespace purlin
