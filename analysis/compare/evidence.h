// What differs between two runs of a kernel, besides its time.
//
//   scratch bytes 0 → 64; vector registers 32 → 200; L2 hit rate 90% → 50%
//
// The figures are those of a mean launch: its shape, what the counters say, and the work that the
// roofline counts. They are ranked by the size of their change, times a weight for how often such a
// change explains a slowdown. The weights are judgement, and affect only the order.
#pragma once

#include <string>
#include <vector>

#include "analysis/compare/run.h"
#include "gpu/roofline_counters.h"

namespace purlin {

enum class FigureUnit {
  kExact,  // a property of the launch, in which any difference is real
  kCount,
  kBytes,
  kPercent,
  kRatio,
  kLimiter,  // a level of memory, or kComputeLimiter
};

struct ChangedFigure {
  std::string name;  // "L2 hit rate"
  FigureUnit unit = FigureUnit::kCount;
  double before = 0;
  double after = 0;
  double change_percent = 0;  // NaN where that means nothing
  double weight = 0;          // how much it stands out
};

struct Evidence {
  std::vector<ChangedFigure> figures;  // by falling weight
  bool has_counters = false;           // in both runs
  bool has_shapes = false;
  int limiter = kNoLimiter;  // in the later run
};

Evidence EvidenceOf(const RunKernel& before, const RunKernel& after);

}  // namespace purlin
