// What differs between two runs of a kernel, besides its time.
#pragma once

#include <string>
#include <vector>

#include "analysis/compare/run.h"

namespace purlin {

struct Clue {
  std::string figure;  // "L2 hit rate"
  std::string before;
  std::string after;
  double change_percent = 0;  // NaN where that means nothing
  double weight = 0;          // how much it stands out
};

struct Evidence {
  std::vector<Clue> clues;  // the most telling first
  bool has_counters = false;
  bool has_shapes = false;
  std::string limiter;  // of the later run, if it is known

  // "registers 24 → 64, ...", or that it does the same work.
  std::string Describe(double change_percent, size_t max_clues) const;
};

Evidence EvidenceOf(const RunKernel& before, const RunKernel& after);

}  // namespace purlin
