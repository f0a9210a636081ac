// What all scans are made of: pieces of a workload, each of which is joined and reduced to a
// partial result somewhere. Analyses use scan.h and spread_scan.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/merge/scan.h"

namespace purlin {

// Neighbouring ranks of one job, and most often a single one. How a workload is cut into pieces
// may change digits, so it must follow from the data alone.
struct ScanPiece {
  const JobShards* job = nullptr;
  size_t job_index = 0;  // differs between the jobs of one scan
  std::span<const RankShards> ranks;
};

struct ScanPieces {
  // Their `job_index` is the job's position in the workload.
  static ScanPieces OfEachRank(const Workload& workload);

  std::vector<ScanPiece> all;  // in order of job and rank
  std::span<const std::string> warnings;
  Progress* progress = nullptr;
};

// One for each of a piece's ranks.
using JoinedRanks = std::span<const Rank>;
absl::StatusOr<std::vector<Rank>> JoinPiece(const ScanPiece& piece);

// What the diagnostics need to know of a rank.
struct RankNote {
  static std::vector<RankNote> OfEach(JoinedRanks ranks);

  Skips skips;
  int world_size = 0;
  int64_t launches = 0;
  bool timed = false;
};

struct ReducedPiece {
  MergeStep merge;
  std::vector<RankNote> notes;
};

// A scan without its types.
struct PieceScan {
  // How many pieces this worker has under way, which bounds its memory.
  size_t Window() const;
  absl::StatusOr<ReducedPiece> ReduceHere(const ScanPiece& piece) const;

  std::function<absl::StatusOr<MergeStep>(const ScanPiece&, JoinedRanks)> reduce;
  size_t max_at_once = SIZE_MAX;

  // These are set if other workers can take part.
  std::string_view name;
  std::function<std::string()> encode_inputs;
  std::function<absl::StatusOr<MergeStep>(const ScanPiece&, std::string_view part)> decode;
};

// With `diagnostics`, the pieces must hold every rank of their jobs.
absl::Status ScanEachPiece(const ScanPieces& pieces, Diagnostics* diagnostics,
                           const PieceScan& scan);

}  // namespace purlin
