// The parts of a rank's summary that come from host spans and copies.
#pragma once

#include "proto/summary.pb.h"
#include "worker/merge/rank.h"

namespace purlin {

bool HasActivityBeyondLaunches(const Rank& rank);

// Sets the timeline and the steps, and completes the kernels that `summary` already lists.
absl::Status FoldActivity(const Rank& rank, pb::Summary& summary);

}  // namespace purlin
