// What a push means for a job that exists: which files are new, and whether they may join it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "proto/messages.h"
#include "proto/wire.pb.h"

namespace purlin {

absl::Status CheckFile(const pb::SourceFile& file);
absl::Status CheckPush(const pb::OpenJobRequest& request);

// Of the files' ranks, paths and digests, in any order.
std::string DigestOfPush(const pb::OpenJobRequest& request);

// `known` with whatever `stated` states, and its labels in order.
pb::JobSettings MergeSettings(pb::JobSettings known, const pb::JobSettings& stated);

// `job`'s settings with what they lack of `stated`. In a job that agents began, each knows only its
// own rank's share of the run, so the larger count of ranks and of GPU hours holds.
pb::JobSettings MergeAgentsSettings(const pb::JobRecord& job, const pb::JobSettings& stated);

struct PushPlan {
  std::vector<uint32_t> wanted;  // positions of the files that the job lacks
  int64_t last_epoch = 0;        // the latest that holds one of the others
  bool job_has_more = false;     // files that are not in the push
  int64_t clashing_epoch = 0;    // the latest with other bytes under a wanted file's name
};

// `known` is the job's shards, merged or not. With `adding`, a file that the job has under another
// path is not wanted, and one that would be counted twice or in the wrong rank is refused.
absl::StatusOr<PushPlan> PlanPush(const pb::OpenJobRequest& request,
                                  std::span<const pb::ShardRecord> known, bool adding);

}  // namespace purlin
