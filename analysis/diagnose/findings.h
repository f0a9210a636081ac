// Replays a job once for each cause that might be worth removing, and keeps those that are.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/diagnose/diagnosis.h"
#include "analysis/replay/job_replay.h"

namespace purlin {

// By NameOfShape: the share of its measured time that a call is known to need.
using KnownRates = std::map<std::string, std::pair<double, KnownRate>>;

// By gain. A kernel whose shape has no known rate goes by LabelUse::factor, from its counters.
absl::StatusOr<std::vector<StepFinding>> FindStepCauses(const JobReplay& replay,
                                                        const KnownRates& rates);

}  // namespace purlin
