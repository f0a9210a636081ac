// Older rocprof-compute workloads time the program in a pass of its own, timestamps.csv, and copy
// those times into pmc_perf.csv by row. That is right only if both files list the same launches in
// the same order. Where a row was dropped or moved, later launches get the times of others.
#pragma once

#include <cstdint>

#include "analysis/merge/run.h"

namespace purlin {

struct TimingPassCheck {
  bool copied = false;    // the counter file's times are those of the timing pass
  int64_t misplaced = 0;  // its launches that have the times of another
  int64_t dropped = 0;    // launches of the timing pass that it lacks
};

// The counts are 0 unless the times were copied.
TimingPassCheck CheckAgainstTimingPass(const Run& counted, const Run& timing,
                                       const ShapePool& shapes);

}  // namespace purlin
