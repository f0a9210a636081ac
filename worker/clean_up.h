// Deleting what is no longer needed. Each step can be cut off at any point and run again.
#pragma once

#include <chrono>
#include <cstdint>

#include "store/store.h"

namespace purlin {

// Deletes the files and results that no revision needs. Leaves the task while the job is being
// read in this process, or a backup runs anywhere.
absl::Status RunSweepTask(const Store& store, const Entry& task);

// Queues a sweep for each folder with files that no job names, as a crash can leave.
absl::Status FindOrphans(const Store& store);

// Drops what failed or interrupted pushes with --replace have left unchanged for `age`. Returns how
// many.
absl::StatusOr<int64_t> DropIdleReplacements(Catalogue& catalogue, std::chrono::milliseconds age);

// Removes the jobs that have not changed for `age`, except those of a bundle. Returns how many.
absl::StatusOr<int64_t> RemoveOldJobs(Catalogue& catalogue, std::chrono::milliseconds age);

}  // namespace purlin
