// What to say if --step-range found no step.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/wording.h"
#include "base/strings.h"

namespace purlin {

// For a report that took the whole recording as its step. Without names, that needs no warning.
inline void WarnOfMissingSteps(std::string_view job, const std::vector<std::string>& step_ranges,
                               std::vector<std::string>& warnings) {
  if (step_ranges.empty()) return;
  warnings.push_back(StrCat(JobPrefix(job), "no range named '", Join(step_ranges, "' or '"),
                            "' marks a whole step, so the recording counts as one"));
}

}  // namespace purlin
