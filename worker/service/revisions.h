// The work that the catalogue's tasks stand for: making a job's next revision, and cleaning up.
// Either can be cut off at any point and run again.
#pragma once

#include <optional>
#include <string>

#include "store/store.h"

namespace purlin {

// Every result of a revision has a key with this prefix.
std::string ResultPrefix(const pb::JobRecord& job);
std::string SummaryKey(const pb::JobRecord& job);

// Merges the job's sealed epochs, and returns its record with the new revision, or with the reason
// why there is none. Gives nothing if the task has gone or changed meanwhile. An error means that
// the catalogue failed, and that the task is still there.
absl::StatusOr<std::optional<pb::JobRecord>> RunMergeTask(const Store& store, const Entry& task);

// Deletes the files and results that no revision needs. Leaves the task if the job is being read.
absl::Status RunSweepTask(const Store& store, const Entry& task);

}  // namespace purlin
