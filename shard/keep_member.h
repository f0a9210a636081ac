#pragma once

#include <span>
#include <string>

#include "base/status.h"
#include "shard/workload.h"

namespace purlin {

// The position of a job among a bundle's. The error lists the jobs that there are.
absl::StatusOr<size_t> FindMember(const std::string& name, std::span<const std::string> members);

// Keeps only that job of a bundle, without its weight, so that its figures are its own.
absl::Status KeepMember(const std::string& name, Workload& workload);

}  // namespace purlin
