// The parts of a rank's summary that come from host spans and copies.
#pragma once

#include "analysis/merge/rank.h"
#include "analysis/operators/steps.h"
#include "proto/summary.pb.h"

namespace purlin {

bool HasActivityBeyondLaunches(const Rank& rank);

// Sets the timeline and the steps, and completes the kernels that `summary` already lists.
void FoldActivity(const Activity& activity, const RankSteps& steps, pb::Summary& summary);

}  // namespace purlin
