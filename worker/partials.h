// Partial summaries: the ranges of a large job's ranks, each folded by a task of its own.
//
// A partial only saves time. Its record has a digest of all that it was made from, and it is used
// only if that digest is the one wanted and its file is whole. So any worker may make one at any
// time, from shards that may yet change, and any of them may be lost.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include "proto/partials.pb.h"
#include "store/store.h"
#include "worker/counters.h"

namespace purlin {

// Who runs a task.
struct TaskWorker {
  std::string id;     // in its claims
  std::string build;  // as in WorkerOptions
  WorkerCounters* counters = nullptr;
};

// Changes with anything that a fold of these shards depends on, but for the job's last rank.
std::string DigestOfFold(const std::string& build, const pb::JobSettings& settings,
                         const Manifest& shards);

// The record in `entry`, if it has that digest, suits that last rank, and its file is whole.
absl::StatusOr<std::optional<pb::PartialRecord>> UsablePartial(const Store& store,
                                                               const std::string& id,
                                                               const Entry& entry,
                                                               const std::string& digest,
                                                               int last_rank);

// `task` has all but its range.
absl::Status QueueFolds(Catalogue& catalogue, pb::FoldTask task, std::span<const int> ranges);

// False if another worker has the task. A range that cannot be kept folded, for a damaged shard or
// a full disk, is left to the merge. After an error the task is still there.
absl::StatusOr<bool> RunFoldTask(const Store& store, const Entry& task, const TaskWorker& worker);

// Takes the task from whoever has it. That worker's result is then not used.
absl::Status RevokeFold(Catalogue& catalogue, const std::string& id, int range);

// Deletes the partials of jobs that have gone or not changed for `age`, and the files of merged
// jobs that no record names, as a crash leaves them. `job` is null if it has gone.
absl::Status SweepPartials(const Store& store, const std::string& id, const pb::JobRecord* job,
                           std::chrono::milliseconds age);
// The same for all jobs that have records of ranges.
absl::Status SweepAllPartials(const Store& store, std::chrono::milliseconds age);

// Late ranks come within minutes or hours. By judgement, after a day they may cost a whole fold.
inline constexpr std::chrono::milliseconds kLifeOfPartials = std::chrono::hours(24);

}  // namespace purlin
