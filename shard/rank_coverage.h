// Which of a job's ranks have data. Every command takes missing ranks from here.
//
//   const RankCoverage coverage = RankCoverage::Of(job);
//   if (const auto warning = coverage.Warning()) warnings.push_back(*warning);
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace purlin {

namespace v1 {
class SourceSummary_Job;
class Summary;
}  // namespace v1

// Ranks are numbered from 0, so a job had at least every rank up to the highest that is present,
// even where nothing states its size: a lone rank 3 lacks ranks 0 to 2.
struct RankCoverage {
  // `present` is sorted and distinct. `expected` is the stated size of the job, or 0.
  static RankCoverage Of(std::span<const int64_t> present, int expected);
  static RankCoverage Of(const v1::Summary& summary);
  // Ranks that --rank left out are not missing: the chosen ones are then the whole world.
  static RankCoverage Of(const v1::SourceSummary_Job& job);

  // "0-2, 7". A long list is cut short.
  std::string ListMissing() const;
  // "ranks 0-2 are missing, so the results cover 1 of at least 4 ranks".
  std::optional<std::string> Warning() const;

  int present = 0;
  int world_size = 0;
  bool world_size_is_stated = false;  // or else it is a lower bound
  std::vector<int64_t> missing;       // in order
};

}  // namespace purlin
