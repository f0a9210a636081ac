// The first lines of a comparison: what changed, where and why, in sentences.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "analysis/compare/comparison.h"

namespace purlin {

struct Finding {
  std::string heading;
  std::string text;
};

std::vector<Finding> LeadOf(const Comparison& comparison, const std::string& baseline,
                            const Thresholds& thresholds);

}  // namespace purlin
