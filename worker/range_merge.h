// The summary of one revision, joined from the partials of its ranges (partials.h).
//
//   RangeMerge merge(store, job, manifest, worker);
//   RETURN_IF_ERROR(merge.FindPartials());
//   RETURN_IF_ERROR(merge.FoldTheRest(sharing));
//   ASSIGN_OR_RETURN(const pb::Summary summary, merge.Join(access, /*diagnoses=*/true));
//
// Join folds any range that has no partial, so the steps before it only save time. A job within one
// range has none: a late rank costs all of such a job anyway.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>

#include "worker/partials.h"
#include "worker/stored_shards.h"

namespace purlin {

struct RangeSharing {
  WorkerCounters* counters = nullptr;
  std::function<void()> on_queued = [] {};
  // A worker that dies loses its claims with its lease, but one that hangs on a disk does not. Its
  // range is taken over when no range has ended for this long, or for a few times the longest
  // that one took here. By judgement.
  std::chrono::milliseconds patience = std::chrono::seconds(30);
};

class RangeMerge {
 public:
  // The job's `revision` is the one to be made, and has its number and settings. The caller has
  // pinned the job. All the arguments must outlive this.
  RangeMerge(const Store& store, const pb::JobRecord& job, const Manifest& manifest,
             const TaskWorker& worker);

  absl::Status FindPartials();
  // Queues a task for each range that lacks a partial, and runs those that no other worker takes.
  absl::Status FoldTheRest(const RangeSharing& sharing);
  absl::StatusOr<pb::Summary> Join(const std::shared_ptr<ShardAccess>& access,
                                   bool diagnoses) const;

  bool has_several_ranges() const { return ranges_.size() > 1; }
  // The shards that Join would have to fold.
  Manifest UnfoldedShards() const;

 private:
  struct Range {
    int number = 0;
    std::string digest;
    std::optional<pb::PartialRecord> partial;
  };

  absl::Status Adopt(const Entry& entry, Range& range) const;
  // False while another worker has the range's task.
  absl::StatusOr<bool> EndTask(const Range& range) const;

  const Store& store_;
  const pb::JobRecord& job_;
  const Manifest& manifest_;
  const TaskWorker& worker_;
  std::vector<Range> ranges_;  // those that have ranks, in order
  int last_rank_ = 0;
};

}  // namespace purlin
