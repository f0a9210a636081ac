// The summaries of stored jobs, of this build's version as long as the job has its shards.
//
// One that an earlier build stored, or whose file is damaged, is made again from the shards. It
// then replaces the file, and corrects the counts in the job's record. On a full disk it stays
// among the results until there is room for that. Once the shards are dropped, the file is read as
// it is, whatever its version.
#pragma once

#include <condition_variable>
#include <mutex>
#include <semaphore>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "store/store.h"
#include "worker/counters.h"

namespace purlin {

// The merged jobs whose records rest on an earlier version of the summary, oldest first.
absl::StatusOr<std::vector<pb::JobRecord>> ListOutdatedJobs(Catalogue& catalogue);

// Any thread may call it.
class StoredSummaries {
 public:
  // It takes one of the `scan_slots` to scan shards. `build` is as in WorkerOptions.
  StoredSummaries(const Store& store, WorkerCounters& counters,
                  std::counting_semaphore<>& scan_slots, std::string build = "")
      : store_(store), counters_(counters), scan_slots_(scan_slots), build_(std::move(build)) {}

  // Of the job's revision. The caller has pinned the job.
  absl::StatusOr<pb::Summary> Read(const pb::JobRecord& job);
  // Brings the summary file and the record of a listed job up to date, if it is still there.
  absl::Status Upgrade(const pb::JobRecord& listed);
  // Makes sure that the summary file can stand without the shards: it is whole, it is of this
  // build's version, and it holds what `diagnose` answers. The caller has pinned the job.
  absl::Status Complete(const pb::JobRecord& job);

 private:
  struct Found {
    pb::Summary summary;
    bool incomplete = false;  // it lacks a damaged shard, and so is not kept
    absl::Status saved;       // why the file or the record is still out of date
  };

  absl::StatusOr<Found> Find(const pb::JobRecord& job);
  absl::StatusOr<Found> Remake(const pb::JobRecord& job);
  absl::Status AddLastDiagnosis(const pb::JobRecord& job, pb::Summary& summary);
  absl::Status UpdateRecord(const pb::JobRecord& job, const pb::Summary& summary) const;

  const Store& store_;
  WorkerCounters& counters_;
  std::counting_semaphore<>& scan_slots_;
  const std::string build_;

  std::mutex mutex_;  // guards `busy_`
  std::condition_variable freed_;
  std::set<std::string> busy_;  // the stems that a thread is finding, which others wait for
};

}  // namespace purlin
