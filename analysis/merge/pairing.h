// Pairs the launches of two executions of one program. Dispatch ids shift when threads race or a
// library tunes itself, so the n-th launch of a kernel and launch size pairs with the n-th.
// Where records were lost and the ids that remain agree, they decide instead.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/merge/run.h"

namespace purlin {

// For each launch of `timed`, the index of its partner among the launches of `pass`, or kNoRow.
std::vector<int32_t> PairLaunches(const Run& timed, const Run& pass, const ShapePool& shapes);

}  // namespace purlin
