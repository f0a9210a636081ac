// The first half of summarising a job: its ranks are folded range by range (shard/rank_ranges.h),
// at any time and on any machine. JobJoiner (job_joiner.h) is the second half.
//
// What adds up over ranks is added within the range. What sets ranks against each other, as waits
// and the replay do, is kept for each rank. Sums are therefore always grouped in the same way, and
// no digit depends on who folded a range.
#pragma once

#include <optional>
#include <span>

#include "analysis/diagnose/job_diagnoser.h"
#include "analysis/summary/summary.h"
#include "analysis/waits/rank_calls.h"

namespace purlin {

// All that a fold may know of a job: its settings, and the numbers of its first and last ranks. It
// has no name or weight, since a job's summary is the same in any bundle.
JobShards OutlineOf(const JobShards& job);

// What a diagnosis without options needs of a rank.
struct RankToDiagnose {
  DiagnosedRank diagnosed;
  std::vector<RankOperators::Modelled> modelled;
  Skips skips;
};

// What of a rank can be judged only beside the others.
struct RankTies {
  RecordedCalls calls;
  // Absent if the rank gives no reason to diagnose its job, or if it has counters, which are judged
  // over all ranks first.
  std::optional<RankToDiagnose> to_diagnose;
};

struct FoldedRank {
  static absl::StatusOr<FoldedRank> Of(const JobShards& outline, const Rank& rank, bool diagnoses);

  pb::Summary summary;
  RankTies ties;
  // Nothing states the job's size, so that its collectives were sized by the outline's last rank.
  bool uses_last_rank = false;
};

// Takes the ranges in order: for each, its ranks' ties in order, and then its summary.
class RangeSink {
 public:
  virtual ~RangeSink() = default;
  virtual absl::Status AddRank(RankTies ties) = 0;
  virtual absl::Status AddRange(const RangeSummary& range) = 0;
};

// Turns the ranks of one job, in order, into ranges.
class RangeCutter {
 public:
  explicit RangeCutter(RangeSink& sink) : sink_(sink) {}

  absl::Status Add(FoldedRank rank);
  // Call it after the last rank.
  absl::Status EndRange();

 private:
  RangeSink& sink_;
  std::optional<int> range_;  // the one that `merger_` has ranks of
  SummaryMerger merger_;
};

struct FoldedRanges {
  bool uses_last_rank = false;  // some rank does
  Skips skips;
};

// `ranks` are whole ranges of the job.
absl::StatusOr<FoldedRanges> FoldRanges(const JobShards& outline, std::span<const RankShards> ranks,
                                        bool diagnoses, RangeSink& sink);

}  // namespace purlin
