// Which stored jobs the flags --label, --since and --until leave.
#pragma once

#include <vector>

#include "proto/job_directory.h"
#include "proto/query.h"

namespace purlin {

// Of every team that the caller may see, in order of time.
absl::StatusOr<std::vector<pb::JobRecord>> ChooseJobs(JobDirectory& jobs, const Flags& flags);

// "a=1, b=2"
std::string DescribeLabels(const Properties& labels);

absl::StatusOr<int64_t> MomentFlag(const Flags& flags, std::string_view name, int64_t fallback);

}  // namespace purlin
