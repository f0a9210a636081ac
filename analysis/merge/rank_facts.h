// What a rank's files say about where it ran.
#pragma once

#include "analysis/merge/rank.h"

namespace purlin {

// Sets the host (unless it is known), the world size and the GPU, from the shards and launches.
void GatherRankFacts(Rank& rank);

}  // namespace purlin
