// Making a job's next revision. It can be cut off at any point and run again.
#pragma once

#include <optional>
#include <string>

#include "store/store.h"
#include "worker/range_merge.h"

namespace purlin {

// Every result of a revision has a key with this prefix.
std::string ResultPrefix(const pb::JobRecord& job);
std::string SummaryKey(const pb::JobRecord& job);

// Sets the figures of `revision` that come from its summary.
void CountRevision(const pb::Summary& summary, pb::Revision& revision);

struct MergeOutcome {
  bool worked = false;  // false if the task has gone, or another worker has it
  // With the new revision, or with the reason why there is none; absent if it has been overtaken.
  std::optional<pb::JobRecord> job;
  // The job has several ranges, and most of its shards were in the revision before.
  bool adds_little = false;
  bool has_several_ranges = false;
};

// Merges the job's sealed epochs. After an error the task is still there. `build` is as in
// WorkerOptions.
absl::StatusOr<MergeOutcome> RunMergeTask(const Store& store, const Entry& entry,
                                          const std::string& worker, const std::string& build = "",
                                          const RangeSharing& sharing = {});

}  // namespace purlin
