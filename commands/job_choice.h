// Which stored jobs the flags --label, --since and --until leave.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "commands/flags.h"
#include "proto/job_directory.h"

namespace purlin {

struct JobChoice {
  Properties labels;
  std::optional<int64_t> since;  // microseconds since 1970, like `until`
  std::optional<int64_t> until;
};
extern const FlagTable<JobChoice> kJobChoiceFlags;

// Of every team that the caller may see, in order of time.
absl::StatusOr<std::vector<pb::JobRecord>> ChooseJobs(JobDirectory& jobs, const JobChoice& choice);

}  // namespace purlin
