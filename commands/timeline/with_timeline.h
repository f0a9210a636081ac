// The flag with which another command's report gets a timeline, for its HTML file.
#pragma once

#include <string>
#include <vector>

#include "commands/flags.h"
#include "report/report.h"
#include "shard/workload.h"

namespace purlin {

std::vector<FlagSpec> WithTimelineFlags();
// For a command's prepare_for_page.
absl::Status AskForTimeline(Flags& flags);
// Adds nothing without the flag, or for a source without times.
absl::Status AddTimelineIfAsked(const Workload& workload, const Flags& flags,
                                const std::vector<std::string>& step_ranges, Report& report);

}  // namespace purlin
