// The small part of a rank's kernels that stays with its row when ranks are merged.
#pragma once

#include "proto/messages.h"
#include "proto/summary.pb.h"

namespace purlin {

// `summary` is of one rank.
pb::RankShapes CostliestShapes(const pb::Summary& summary);

}  // namespace purlin
