#include "analysis/merge/scan_piece.h"

#include <algorithm>
#include <utility>

#include "analysis/merge/rank_census.h"
#include "analysis/merge/scan_coordinator.h"
#include "base/parallel.h"

namespace purlin {

ScanPieces ScanPieces::OfEachRank(const Workload& workload) {
  ScanPieces pieces = {.warnings = workload.warnings, .progress = workload.progress};
  for (size_t index = 0; index < workload.jobs.size(); ++index) {
    const JobShards& job = workload.jobs[index];
    for (const RankShards& rank : job.ranks) pieces.all.push_back({&job, index, {&rank, 1}});
  }
  return pieces;
}

absl::StatusOr<std::vector<Rank>> JoinPiece(const ScanPiece& piece) {
  std::vector<Rank> ranks(piece.ranks.size());
  RETURN_IF_ERROR(ParallelFor(ranks.size(), [&](size_t i) -> absl::Status {
    ASSIGN_OR_RETURN(ranks[i], Rank::Join(piece.ranks[i]));
    return absl::OkStatus();
  }));
  return ranks;
}

std::vector<RankNote> RankNote::OfEach(JoinedRanks ranks) {
  std::vector<RankNote> notes;
  notes.reserve(ranks.size());
  for (const Rank& rank : ranks) {
    notes.push_back({rank.skips, rank.world_size, std::ssize(rank.launches),
                     rank.timing != Rank::Timing::kNone});
  }
  return notes;
}

size_t PieceScan::Window() const { return std::min(2 * ThreadCount(), max_at_once); }

absl::StatusOr<ReducedPiece> PieceScan::ReduceHere(const ScanPiece& piece) const {
  ASSIGN_OR_RETURN(const std::vector<Rank> ranks, JoinPiece(piece));
  ASSIGN_OR_RETURN(MergeStep merge, reduce(piece, ranks));
  return ReducedPiece{std::move(merge), RankNote::OfEach(ranks)};
}

absl::Status ScanEachPiece(const ScanPieces& pieces, Diagnostics* diagnostics,
                           const PieceScan& scan) {
  if (pieces.progress != nullptr) pieces.progress->Begin("Analysing", std::ssize(pieces.all));
  if (diagnostics != nullptr) {
    for (const std::string& warning : pieces.warnings) diagnostics->AddWarning(warning);
  }
  RankCensus census;
  return CoordinateScan(pieces.all, scan, [&](const ScanPiece& piece, const ReducedPiece& reduced) {
    if (pieces.progress != nullptr) pieces.progress->Advance(1);
    if (diagnostics == nullptr) return reduced.merge();
    const JobShards& job = *piece.job;
    for (size_t i = 0; i < piece.ranks.size(); ++i) {
      const RankNote& note = reduced.notes[i];
      for (const pb::Skip& skip : note.skips) diagnostics->Add(job, skip);
      census.Add(piece.ranks[i].rank, note.world_size, note.launches, note.timed);
    }
    if (&piece.ranks.back() == &job.ranks.back()) std::exchange(census, {}).Warn(job, *diagnostics);
    return reduced.merge();
  });
}

}  // namespace purlin
