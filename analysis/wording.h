// How warnings, findings and the names of lanes speak of jobs, ranks and streams.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {

// "rank 3" or "ranks 0-3, 7", for sorted, distinct numbers.
inline std::string RankOrRanks(std::span<const int64_t> ranks) {
  return StrCat(ranks.size() == 1 ? "rank " : "ranks ", ListRanges(ranks));
}

// "NAME: ", to go before what is said of one job of a bundle. A lone job has no name, and no
// prefix.
inline std::string JobPrefix(std::string_view job) { return job.empty() ? "" : StrCat(job, ": "); }

// "stream 7", or just "stream" if the number is null.
inline std::string NounWithNumber(std::string_view noun, int64_t number) {
  return number == kNullInt ? std::string(noun) : StrCat(noun, " ", number);
}

}  // namespace purlin
