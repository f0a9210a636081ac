// Kernels followed through the runs of a series, across changes of name.
#pragma once

#include <span>
#include <vector>

#include "analysis/fleet/series.h"

namespace purlin {

// A figure's level on one side of a change is its median over this many runs. That outvotes two bad
// runs, and seldom reaches the next change.
inline constexpr ptrdiff_t kRunsAroundChange = 5;

struct KernelTrack {
  std::vector<size_t> runs;  // those that have it
  std::vector<double> logs;  // of its time per launch
  // Logarithms of its launches, less what a longer or shorter run did to all kernels.
  std::vector<double> count_logs;
  const IndexedKernel* latest = nullptr;
  std::vector<const std::string*> former_names;

  // How `count_logs` moved, over the few runs on either side of that position.
  double CountChangeAt(size_t first_after) const;
};

// In order of name, and without those that communicate, whose time is mostly waiting.
std::vector<KernelTrack> TracksOf(const Series& series, std::span<const size_t> runs);

}  // namespace purlin
