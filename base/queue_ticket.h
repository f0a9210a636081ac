// How a request waits without holding a thread.
//
// The code that answers a request is ordinary, blocking code. Where it has to wait, the ticket
// notes what for and gives an error instead, which takes the thread back to the RequestRunner
// (request_runner.h). When the wait is over, that runs the request again from its start, and this
// time the ticket says yes. Little is repeated, since a wait comes before the costly work.
//
//   RETURN_IF_ERROR(ReserveForScan({Lane::kScan, bytes}));
//   return Scan(workload);
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/admission.h"
#include "base/query_control.h"

namespace purlin {

// What a caller is told of a request that is under way.
struct RequestProgress {
  std::string stage;
  double fraction = 0;
  bool waiting = false;

  bool operator==(const RequestProgress&) const = default;
};

// For the thread that runs the request, unless it says otherwise.
class QueueTicket {
 public:
  // Without `admission`, all memory is granted and any number may wait.
  QueueTicket(QueryControl& query, Admission* admission) : query_(query), admission_(admission) {}

  // Null on a thread whose work needs no leave: a local command's, or a merge's.
  static QueueTicket* Current();
  Admission* admission() const { return admission_; }

  // Holds the scan's memory until the attempt ends, or until EndScan. False if the wait was ended
  // by Admission::Dismiss for `key`.
  absl::StatusOr<bool> TakeScan(MemoryNeed scan, const std::string& key = "");
  void EndScan();
  bool scans() const { return scan_.lane != Lane::kFollower; }

  // Counts `bytes` as held for as long as the result lives. The first few megabytes need no leave.
  // FailedPrecondition if the request alone would pass the budget.
  absl::StatusOr<std::shared_ptr<void>> Hold(int64_t bytes);
  // For a request that a comparison on another server may be waiting for, and that itself waits for
  // no server. What it holds then counts among the small scans, of which one can always run. Among
  // the comparisons, it could queue behind those that wait for that other server in turn.
  void HoldAsSmallScan() { lane_of_held_ = Lane::kSmallScan; }

  // Waits for somebody else's work, whose `progress` the caller is shown. `is_done` is asked now
  // and then, by one thread at a time.
  absl::Status Follow(std::function<bool()> is_done, std::shared_ptr<Progress> progress);

  // Something that the next attempt takes up again, such as an open call.
  std::shared_ptr<void>& Kept(const std::string& key) { return kept_[key]; }
  // From now on a new start would repeat too much, so any wait is on this thread.
  void KeepThread() { keeps_thread_ = true; }
  bool is_first_attempt() const { return attempts_ == 0; }

  // Whether the attempt is to be run again. Its result and its output are then void.
  bool must_wait() const { return wait_is_over_ != nullptr; }
  static absl::Status MustWait();

  // For any thread.
  RequestProgress progress() const;

  // For the runner: whether the next attempt may begin, its beginning, and the request's end.
  bool MayResume() const { return wait_is_over_(); }
  void Resume();
  void Return();

 private:
  absl::StatusOr<bool> Reserve(MemoryNeed need, const std::string& key);
  absl::Status WaitUntil(std::function<bool()> is_over, std::shared_ptr<Progress> progress);
  void ShowWait(bool waiting, std::shared_ptr<Progress> progress);
  std::string team() const;

  QueryControl& query_;
  Admission* const admission_;
  std::unique_ptr<Admission::Place> place_;
  MemoryNeed scan_;
  Lane lane_of_held_ = Lane::kComparison;
  const std::shared_ptr<std::atomic<int64_t>> held_ = std::make_shared<std::atomic<int64_t>>(0);
  std::function<bool()> wait_is_over_;
  std::map<std::string, std::shared_ptr<void>> kept_;
  int attempts_ = 0;
  bool keeps_thread_ = false;

  mutable std::mutex mutex_;  // guards the two below
  bool waiting_ = false;
  std::shared_ptr<Progress> followed_;
};

// TakeScan and Hold of the current ticket, if there is one.
absl::Status ReserveForScan(MemoryNeed scan);
absl::StatusOr<std::shared_ptr<void>> HoldMemory(int64_t bytes);

}  // namespace purlin
