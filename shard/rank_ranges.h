// Ranges of ranks: the pieces in which the work on one job is shared among workers. A range is
// decided by the ranks' numbers alone, so neither the number of workers nor a rank that is missing
// or late moves any other rank to another range.
#pragma once

#include <cstdint>

namespace purlin {

// FROZEN once results of ranges are stored. It is four nodes of eight GPUs: a job of a few hundred
// ranks keeps several workers busy, and one of 100,000 ranks has only some thousands of ranges.
inline constexpr int kRanksPerRange = 32;

// Range 0 has the ranks 0 to 31, and so on.
constexpr int RangeOfRank(int rank) { return rank / kRanksPerRange; }
constexpr int64_t FirstRankOfRange(int range) { return int64_t{range} * kRanksPerRange; }

}  // namespace purlin
