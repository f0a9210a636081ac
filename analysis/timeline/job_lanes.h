// The one scan that a job's timeline needs. It lays out each rank's lanes, replays the job
// (job_replay.h) to align the ranks' clocks, and makes the lanes that belong to the whole job.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "analysis/timeline/rank_lanes.h"
#include "shard/workload.h"

namespace purlin {

// The job's own lanes. Those of the critical path on single ranks follow.
inline constexpr int kPathLane = 0;
inline constexpr int kStepsLane = 1;
inline constexpr int kNoLane = -1;

// Returns bytes as in lane_layout.h, whose index has a JobTimeline. `keep` gets each rank's bytes,
// on any thread. FailedPrecondition if no rank has times.
absl::StatusOr<std::string> MakeJobLanes(
    const Workload& one_job, std::span<const std::string> step_ranges,
    const std::function<void(int rank, std::string_view bytes)>& keep);

}  // namespace purlin
