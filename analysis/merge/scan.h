// Runs an analysis over a workload rank by rank: ranks are joined and reduced on all cores, and the
// results merged in order, so that memory follows one rank and threads change no digit. It runs on
// one worker; spread_scan.h has the form that a cluster's workers can share.
//
//   Diagnostics diagnostics;
//   RETURN_IF_ERROR(ScanRanks<Totals>(
//       workload, &diagnostics,
//       [&](const JobShards& job, const Rank& rank) -> absl::StatusOr<Totals> { ... },
//       [&](Totals part) { all.Merge(part); return absl::OkStatus(); }));
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "analysis/merge/rank.h"
#include "shard/workload.h"

namespace purlin {

// What was wrong with the input: skipped records, and missing ranks.
class Diagnostics {
 public:
  // `skip.file` lies within `job`.
  void Add(const JobShards& job, const pb::Skip& skip);
  void AddWarning(std::string warning) { warnings_.push_back(std::move(warning)); }
  // `present` is in order. Gaps count as missing even if `expected` is 0.
  void CheckRanks(const std::string& job, std::span<const int64_t> present, int expected);

  // With no more than a screenful for one kind of skip.
  std::vector<std::string> Warnings() const;
  const std::vector<std::string>& warnings_without_skips() const { return warnings_; }
  const auto& skips() const { return skips_; }

 private:
  std::vector<std::string> warnings_;
  std::map<std::pair<std::string, std::string>, pb::Skip> skips_;  // by kind and file
};

// What is left to do, in order, with one rank's result.
using MergeStep = std::function<absl::Status()>;
using ReduceRank = std::function<absl::StatusOr<MergeStep>(const JobShards&, const Rank&)>;
absl::Status ScanRankSteps(const Workload& workload, Diagnostics* diagnostics,
                           const ReduceRank& reduce);

// `reduce(job, rank)` runs in parallel, and its result must not point into the rank. `merge(part)`
// runs in order of job and rank. Pass `diagnostics` in one scan only, and null in any other.
template <typename Part, typename Reduce, typename Merge>
absl::Status ScanRanks(const Workload& workload, Diagnostics* diagnostics, Reduce reduce,
                       Merge merge) {
  return ScanRankSteps(workload, diagnostics,
                       [&](const JobShards& job, const Rank& rank) -> absl::StatusOr<MergeStep> {
                         absl::StatusOr<Part> result = reduce(job, rank);
                         if (!result.ok()) return std::move(result).status();
                         auto part = std::make_shared<Part>(*std::move(result));
                         return [&merge, part] { return merge(std::move(*part)); };
                       });
}

// One rank after another on the calling thread, for streamed tables. `visit` returns false to stop.
absl::Status ForEachRank(
    const Workload& workload,
    const std::function<absl::StatusOr<bool>(const JobShards&, const Rank&)>& visit);

}  // namespace purlin
