#include "analysis/summary/fold_ranges.h"

#include <utility>

#include "analysis/merge/scan.h"
#include "analysis/summary/fold.h"
#include "base/exceptions.h"
#include "shard/rank_ranges.h"

namespace purlin {
namespace {

// As IsWorthReplaying will judge its job. A rank with nothing in it costs nothing, and must not
// keep the others' parts from being used.
bool IsLikelyReplayed(const Rank& rank, const FoldedRank& folded) {
  if (rank.timing == Rank::Timing::kUnderCounters || !rank.passes.empty()) return false;
  return folded.summary.ranks(0).has_host_events() || !folded.ties.calls.gpus.empty() ||
         rank.launches.empty();
}

absl::StatusOr<RankToDiagnose> PartToDiagnose(const JobShards& outline, const Rank& rank,
                                              std::optional<Activity>& activity) {
  if (!activity) {
    ASSIGN_OR_RETURN(activity, Activity::Of(rank));
  }
  ASSIGN_OR_RETURN(DiagnosisBasis basis, DiagnosisBasis::Of(outline, rank, *activity, {}, {}));
  ASSIGN_OR_RETURN(DiagnosedRank diagnosed,
                   DiagnosedRank::Of(outline, rank, *activity, basis, {}, nullptr));
  RankToDiagnose part = {std::move(diagnosed), std::move(basis.operators.modelled), rank.skips};
  part.skips.MergeFrom(activity->skips);
  return part;
}

}  // namespace

JobShards OutlineOf(const JobShards& job) {
  JobShards outline = {.arch = job.arch, .expected_ranks = job.expected_ranks};
  if (!job.ranks.empty()) outline.ranks.push_back({.rank = job.ranks.front().rank});
  if (job.ranks.size() > 1) outline.ranks.push_back({.rank = job.ranks.back().rank});
  return outline;
}

absl::StatusOr<FoldedRank> FoldedRank::Of(const JobShards& outline, const Rank& rank,
                                          bool diagnoses) {
  FoldedRank folded;
  RankTies& ties = folded.ties;
  std::optional<Activity> activity;
  ASSIGN_OR_RETURN(folded.summary, FoldRank(outline, rank, activity, ties.calls));
  if (diagnoses && IsLikelyReplayed(rank, folded)) {
    // Without the part, the job is diagnosed from its shards, which brings any failure to light.
    CatchExceptions([&]() -> absl::Status {
      ASSIGN_OR_RETURN(ties.to_diagnose, PartToDiagnose(outline, rank, activity));
      return absl::OkStatus();
    }).IgnoreError();
  }
  const bool communicates = !ties.calls.gpus.empty() ||
                            (ties.to_diagnose && !ties.to_diagnose->diagnosed.collectives.empty());
  folded.uses_last_rank = communicates && outline.expected_ranks <= 0 && rank.world_size <= 0;
  return folded;
}

absl::Status RangeCutter::Add(FoldedRank rank) {
  const int range = RangeOfRank(rank.summary.ranks(0).rank());
  if (range_ != range) RETURN_IF_ERROR(EndRange());
  range_ = range;
  merger_.Add(rank.summary);
  return sink_.AddRank(std::move(rank.ties));
}

absl::Status RangeCutter::EndRange() {
  if (!std::exchange(range_, std::nullopt)) return absl::OkStatus();
  return sink_.AddRange(std::exchange(merger_, {}).FinishRange());
}

absl::StatusOr<FoldedRanges> FoldRanges(const JobShards& outline, std::span<const RankShards> ranks,
                                        bool diagnoses, RangeSink& sink) {
  Workload workload;
  workload.jobs.emplace_back().ranks.assign(ranks.begin(), ranks.end());
  RangeCutter cutter(sink);
  FoldedRanges folded;
  RETURN_IF_ERROR(ScanRanks<FoldedRank>(
      workload, nullptr,
      [&](const JobShards&, const Rank& rank) { return FoldedRank::Of(outline, rank, diagnoses); },
      [&](FoldedRank rank) {
        folded.uses_last_rank = folded.uses_last_rank || rank.uses_last_rank;
        folded.skips.MergeFrom(rank.summary.skips());
        return cutter.Add(std::move(rank));
      }));
  RETURN_IF_ERROR(cutter.EndRange());
  return folded;
}

}  // namespace purlin
