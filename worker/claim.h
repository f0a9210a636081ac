// One worker's right to a task: a merge, or the fold of a range.
//
// A claim is a live key, so it goes when its worker dies or stalls. That alone would not stop a
// stalled worker that wakes up, so whatever it writes is conditional on the claim's version.
#pragma once

#include <memory>
#include <string>

#include "proto/messages.h"
#include "proto/records.pb.h"
#include "store/catalogue.h"

namespace purlin {

class Claim {
 public:
  // Counts an attempt. Null if another worker has the task, or it has changed since it was read.
  static absl::StatusOr<std::unique_ptr<Claim>> Take(Catalogue& catalogue, const Entry& task,
                                                     const std::string& worker,
                                                     const std::string& claim_key);

  Claim(Catalogue& catalogue, Entry claim, Entry task_entry, pb::Task task);

  pb::Task& task() { return task_; }
  // Aborted if the claim is lost, or the task has been queued anew.
  absl::Status SaveTask();
  // Ends the claim with `transaction`, and makes that depend on it. False if it is lost already.
  absl::StatusOr<bool> Release(Transaction& transaction) const;
  // The same, and deletes the task too unless it has been queued anew.
  absl::StatusOr<bool> Finish(Transaction& transaction) const;
  // Ends it after an attempt that failed through no fault of the job's, and does not count that.
  absl::Status GiveBack();
  // Ends it after an attempt that counts.
  absl::Status Abandon();

 private:
  Catalogue& catalogue_;
  const Entry claim_;
  Entry task_entry_;
  pb::Task task_;
};

}  // namespace purlin
