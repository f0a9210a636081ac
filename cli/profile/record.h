// Runs the profiler as often as a request needs.
#pragma once

#include <string>

#include "cli/profile/request.h"

namespace purlin {

struct Recording {
  std::string folder;
  CounterPlan plan;
};

// The first run that fails stops it. What the earlier ones recorded stays.
absl::StatusOr<Recording> RecordRuns(const ProfileRequest& request);

// The commands, as shell text.
absl::StatusOr<std::string> DescribeRuns(const ProfileRequest& request);

}  // namespace purlin
