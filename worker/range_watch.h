// Queues the fold of a range as soon as its shards are all there, so that little is left to do when
// its job is sealed. A range is complete when it has the shards that a push announced, or when the
// agents have finished all its ranks.
//
// Uploads leave only a note in memory, and so never wait for each other. A range that this misses,
// as when its worker dies, is queued by the merge.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "proto/wire.pb.h"
#include "store/jobs.h"

namespace purlin {

// Records what a push of several ranges is about to send.
absl::Status AwaitShards(const TeamJobs& jobs, const pb::OpenJobRequest& request,
                         const pb::OpenJobResponse& response);

// Any thread may call it.
class RangeWatch {
 public:
  explicit RangeWatch(Catalogue& catalogue) : catalogue_(catalogue) {}

  // The rank has been sent a shard, or has been finished.
  void Note(const std::string& team, const std::string& id, int rank);
  // Looks at the ranges that were noted since the last round. True if it queued any.
  absl::StatusOr<bool> Round();

 private:
  absl::StatusOr<bool> QueueComplete(const pb::JobRecord& job, const std::set<int>& ranges);
  absl::StatusOr<bool> AllFinished(const pb::JobRecord& job, int range);

  Catalogue& catalogue_;
  std::mutex mutex_;                                                    // guards `noted_`
  std::map<std::pair<std::string, std::string>, std::set<int>> noted_;  // by team and id
};

}  // namespace purlin
