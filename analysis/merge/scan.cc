#include "analysis/merge/scan.h"

#include <utility>

#include "analysis/merge/scan_piece.h"
#include "analysis/wording.h"
#include "base/strings.h"
#include "shard/rank_coverage.h"

namespace purlin {
namespace {

// About a screenful, since every rank of a job may have the same fault.
constexpr int kMaxWarningsOfOneKind = 20;

}  // namespace

void Diagnostics::Add(const JobShards& job, const pb::Skip& skip) {
  pb::Skip placed = skip;
  if (!job.name.empty()) {
    placed.set_file(skip.file().empty() ? job.name : StrCat(job.name, "/", skip.file()));
  }
  const auto [entry, added] = skips_.try_emplace({placed.kind(), placed.file()}, placed);
  if (!added) entry->second.set_count(entry->second.count() + skip.count());
}

void Diagnostics::CheckRanks(const std::string& job, std::span<const int64_t> present,
                             int expected) {
  if (const auto warning = RankCoverage::Of(present, expected).Warning()) {
    AddWarning(StrCat(JobPrefix(job), *warning));
  }
}

std::vector<std::string> Diagnostics::Warnings() const {
  std::vector<std::string> warnings = warnings_;
  for (auto entry = skips_.begin(); entry != skips_.end();) {
    const std::string& kind = entry->first.first;
    int64_t files = 0;
    for (; entry != skips_.end() && entry->first.first == kind; ++entry) {
      if (++files <= kMaxWarningsOfOneKind) warnings.push_back(DescribeSkip(entry->second));
    }
    if (files > kMaxWarningsOfOneKind) {
      StrAppend(&warnings.back(), "; likewise in ",
                Counted(files - kMaxWarningsOfOneKind, "more file"),
                ", listed in the JSON table 'skipped'");
    }
  }
  return warnings;
}

absl::Status ScanRankSteps(const Workload& workload, Diagnostics* diagnostics,
                           const ReduceRank& reduce) {
  const auto reduce_piece = [&](const ScanPiece& piece, JoinedRanks ranks) {
    return reduce(*piece.job, ranks.front());
  };
  return ScanEachPiece(ScanPieces::OfEachRank(workload), diagnostics, {.reduce = reduce_piece});
}

absl::Status ForEachRank(
    const Workload& workload,
    const std::function<absl::StatusOr<bool>(const JobShards&, const Rank&)>& visit) {
  for (const JobShards& job : workload.jobs) {
    for (const RankShards& shards : job.ranks) {
      ASSIGN_OR_RETURN(const Rank rank, Rank::Join(shards));
      ASSIGN_OR_RETURN(const bool go_on, visit(job, rank));
      if (!go_on) return absl::OkStatus();
    }
  }
  return absl::OkStatus();
}

}  // namespace purlin
