// The steps of a PyTorch trace that has no ProfilerStep ranges, as one recorded on demand has not.
//
//   host    |...forward, backward...|D|....|G|...........|D|....|G|...........|D|....|G|..
//   steps                                    |------ step 1 ------|------ step 2 ------|
//
// PyTorch puts a range around each call of an optimiser. A step runs from the end of one such call
// to the end of the same call in the next turn of the training loop. What comes before the first
// and after the last is no whole step.
//
// A turn may call several optimisers, as D and G above. Those of one class have ranges of one name,
// so they are told apart by the operators that they run, which follow from their parameters. A turn
// is the shortest cycle in which the calls repeat. If they do not repeat, it ends with the
// optimiser whose name is the rarest.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/operators/activity.h"
#include "base/intervals.h"

namespace purlin {

struct OptimizerSteps {
  static OptimizerSteps Of(const Activity& activity);

  std::vector<Interval> steps;  // on the host, in order. None spans two recordings
  // Calls as PyTorch counts them, so with those that one optimiser makes of another.
  int64_t calls = 0;
  int64_t calls_per_step = 0;  // the most in any step; 0 if there is no step
  // Every call does the same work as the one a step before, in at least two turns. If not, a longer
  // recording may show a longer turn.
  bool repeats = true;
};

// By how many of `steps` the host was ahead of its GPU when the recording ended. PyTorch ends a
// recording on demand without waiting for the GPU, so that many steps lack kernels. If no kernel
// is recorded at all, the queue of launches is taken to have been full.
int64_t StepsAheadOfGpu(const Activity& activity, std::span<const Interval> steps);

}  // namespace purlin
