#include "shard/rank_coverage.h"

#include <algorithm>

#include "base/strings.h"
#include "proto/summary.pb.h"

namespace purlin {

RankCoverage RankCoverage::Of(std::span<const int64_t> present, int expected) {
  if (present.empty()) return {};
  RankCoverage coverage;
  coverage.present = static_cast<int>(present.size());
  coverage.world_size = std::max(expected, static_cast<int>(present.back()) + 1);
  coverage.world_size_is_stated = coverage.world_size == expected;
  for (int64_t rank = 0; rank < coverage.world_size; ++rank) {
    if (!std::ranges::binary_search(present, rank)) coverage.missing.push_back(rank);
  }
  return coverage;
}

RankCoverage RankCoverage::Of(const v1::Summary& summary) {
  std::vector<int64_t> present;
  present.reserve(summary.ranks_size());
  for (const v1::RankRow& row : summary.ranks()) present.push_back(row.rank());
  return Of(present, summary.expected_ranks());
}

RankCoverage RankCoverage::Of(const v1::SourceSummary_Job& job) {
  if (!job.one_rank_chosen()) return Of(job.summary());
  const int chosen = job.summary().ranks_size();
  return {.present = chosen, .world_size = chosen, .world_size_is_stated = true, .missing = {}};
}

std::string RankCoverage::ListMissing() const {
  // Four lines of a terminal. Every other rank of 10,000 would fill hundreds.
  constexpr size_t kMaxListBytes = 400;
  std::string list = ListRanges(missing);
  if (list.size() > kMaxListBytes) {
    list = list.substr(0, list.rfind(',', kMaxListBytes)) + " and more";
  }
  return list;
}

std::optional<std::string> RankCoverage::Warning() const {
  if (missing.empty()) return std::nullopt;
  const bool one = missing.size() == 1;
  return StrCat(one ? "rank " : "ranks ", ListMissing(), one ? " is" : " are",
                " missing, so the results cover ", present, " of ",
                world_size_is_stated ? "" : "at least ", world_size, " ranks");
}

}  // namespace purlin
