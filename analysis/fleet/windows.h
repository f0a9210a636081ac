// The runs of a series brought to the same amount of work, so that windows can be compared. The
// method is in analysis/compare/work_rate.h.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "analysis/fleet/series.h"

namespace purlin {

// `entry` as if it had done as much work as `reference`; null if they share no kernel. Neither is
// taken by steps.
std::shared_ptr<const JobIndexEntry> ScaledToWork(const JobIndexEntry& entry,
                                                  const JobIndexEntry& reference);

// A copy of `series` in which `runs` are scaled to the work of a recent window among them. Those
// that cannot be scaled leave `runs`. If none is a window without steps, nothing changes.
Series WithEqualWork(const Series& series, std::vector<size_t>& runs);

// The most that the windows' edges can move the time of a usual one of `runs`, as a logarithm.
double UsualEdgeError(const Series& series, std::span<const size_t> runs);

}  // namespace purlin
